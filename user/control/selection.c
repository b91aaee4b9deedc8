#include "control/selection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/load/load.h"
#include "policy/load/report.h"
#include "policy/load/salvage.h"
#include "util/account.h"
#include "util/text.h"

#define AMBIGUOUS "(ambiguous)" /* which no consumer can be called */

enum {
    SELECTION_FORMAT = 1,
    SELECTION_LIMIT = 64 << 20,
};

bool selection_is(const json_t *item, const char *kind)
{
    return strcmp(json_member(item, "kind"), kind) == 0;
}

bool selection_has(const json_t *selection, const char *kind)
{
    for (size_t i = 0; i < json_array_size(selection); i++)
        if (selection_is(json_array_get(selection, i), kind))
            return true;
    return false;
}

bool selection_has_containers(const json_t *selection)
{
    return selection_has(selection, "label") || selection_has(selection, "image") ||
           selection_has(selection, "default");
}

static int load(const char *path, json_t **selection)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    const int status = file_read(AT_FDCWD, path, SELECTION_LIMIT, &text);
    json_auto_t *stored = status < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
    json_t *items = json_object_get(stored, "selectors");

    if (status < 0)
        return status;
    if (json_integer_value(json_object_get(stored, "format")) != SELECTION_FORMAT ||
        !json_is_array(items))
        return -EBADMSG;
    *selection = json_incref(items);
    return 0;
}

/* An account of a directory service is unknown early in a boot, and while that is down. */
static void recall_slice_of(const char *user, char slice[NAME_MAX])
{
    json_auto_t *kept = NULL;
    const json_t *item;
    size_t i;

    load(SELECTION_KEPT, &kept);
    json_array_foreach(kept, i, item)
        if (strcmp(json_member(item, "user"), user) == 0)
            text_copy(slice, NAME_MAX, json_member(item, "pattern"));
}

static int name_slice_of(const char *user, char slice[NAME_MAX], struct error *error)
{
    CLEANUP(account_release) struct account account = {0};
    uint64_t uid;

    if (!text_to_number(user, UINT32_MAX - 1, &uid)) {
        if (account_find(user, &account, error) < 0)
            return -EINVAL;
        uid = account.uid;
    }
    snprintf(slice, NAME_MAX, "user-%u.slice", (unsigned)uid);
    return 0;
}

int selection_add_policy(json_t *selection, const struct policy *policy, struct error *error)
{
    static const char *const kinds[] = {
        [SELECT_UNIT] = "unit",     [SELECT_SLICE] = "slice", [SELECT_USER] = "slice",
        [SELECT_CGROUP] = "cgroup", [SELECT_LABEL] = "label", [SELECT_IMAGE] = "image"};
    int status = 0;

    for (size_t i = 0; i < policy->selector_count; i++) {
        const struct selector *selector = &policy->selectors[i];
        const char *user = selector->kind == SELECT_USER ? selector->pattern : NULL;
        char slice[NAME_MAX] = "";
        char where[PATH_MAX];

        if (user && name_slice_of(user, slice, error) < 0) {
            status = refuse(error, &selector->where,
                            "there is no user %s; add the account, or write its uid", user);
            recall_slice_of(user, slice);
        }
        if ((!user || *slice) &&
            json_array_append_new(
                selection,
                json_pack("{ss ss ss ss* so so}", "consumer", policy->consumer, "kind",
                          kinds[selector->kind], "pattern", user ? slice : selector->pattern,
                          "user", user, "file", json_text(policy->source), "where",
                          json_text(location_format(&selector->where, where, sizeof(where))))))
            status = error_system(error, -ENOMEM, "cannot list the selectors");
    }
    return status;
}

void selection_add_default(json_t *selection, const char *consumer)
{
    json_array_append_new(selection, json_pack("{so ss ss}", "consumer", json_text(consumer),
                                               "kind", "default", "where", "--default-consumer"));
}

static void add_file(json_t *selection, const char *path)
{
    CLEANUP(policy_release) struct policy *policy = NULL;

    if (policy_salvage(path, &policy) == 0)
        selection_add_policy(selection, policy, &(struct error){""});
}

/* Of one file, or with NULL of all. */
static void add_kept(json_t *selection, const char *path)
{
    json_auto_t *kept = NULL;
    json_t *item;
    size_t i;

    load(SELECTION_KEPT, &kept);
    json_array_foreach(kept, i, item) {
        bool is_wanted = !path || strcmp(json_member(item, "file"), path) == 0;

        for (size_t at = 0; is_wanted && at < json_array_size(selection); at++)
            is_wanted = !json_equal(item, json_array_get(selection, at));
        if (is_wanted)
            json_array_append(selection, item);
    }
}

static bool is_sound(const char *path)
{
    CLEANUP(policy_files_release) struct policy_files files = {.must_be_regular = true};
    CLEANUP(policy_release) struct policy *policy = NULL;
    struct error ignored;

    if (policy_files_add(&files, path, &ignored) < 0)
        return false;

    struct policy_source source = policy_files_source(&files, NULL);
    source.for_daemon = true;
    return policy_load(&source, NULL, &policy, &ignored) == 0;
}

void selection_add_file(json_t *selection, const char *path)
{
    json_auto_t *kept = json_array();

    add_file(selection, path);
    add_kept(kept, path);
    if (json_array_size(kept) > 0 && !is_sound(path))
        add_kept(selection, path);
}

bool selection_includes(const json_t *selection, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(selection); i++) {
        const json_t *other = json_array_get(selection, i);

        if (selection_is(other, json_member(item, "kind")) &&
            strcmp(json_member(other, "pattern"), json_member(item, "pattern")) == 0)
            return true;
    }
    return false;
}

/* Grants come last, and are not the file's. */
static bool allows_nothing(const struct policy *policy)
{
    return policy->mode == MODE_BLOCK ||
           (policy->endpoint_count > 0 && policy->endpoints[0].entry->is_grant);
}

void selection_inherit(json_t *selection, const json_t *before, const struct policy *policy)
{
    json_t *item;
    size_t i;

    if (policy->selectors || !allows_nothing(policy))
        return;
    json_array_foreach(before, i, item) {
        if (selection_is(item, "default") || selection_includes(selection, item) ||
            (strcmp(json_member(item, "file"), policy->source) != 0 &&
             strcmp(json_member(item, "consumer"), policy->consumer) != 0))
            continue;

        json_auto_t *copy = json_copy(item);
        json_object_set_new(copy, "consumer", json_string(policy->consumer));
        json_array_append(selection, copy);
    }
}

/* Which containers two selectors have in common shows only when one starts. */
static bool share_a_cgroup(const json_t *one, const json_t *other)
{
    const char *patterns[] = {json_member(one, "pattern"), json_member(other, "pattern")};
    char parents[2][PATH_MAX];

    if (!selection_is(one, json_member(other, "kind")) || selection_is(one, "default"))
        return false;
    if (selection_is(one, "label") || selection_is(one, "image"))
        return strcmp(patterns[0], patterns[1]) == 0;
    if (!selection_is(one, "cgroup"))
        return selector_overlaps(patterns[0], patterns[1]);

    const bool has_children = selector_split_cgroup(patterns[0], parents[0]) != NULL;
    if (has_children == (selector_split_cgroup(patterns[1], parents[1]) != NULL))
        return strcmp(parents[0], parents[1]) == 0 &&
               (!has_children || selector_overlaps(patterns[0], patterns[1]));

    const char *whole = parents[has_children];
    return strlen(whole) > strlen(parents[!has_children]) &&
           !strchr(whole + strlen(parents[!has_children]) + 1, '/') &&
           selector_overlaps(whole, patterns[!has_children]);
}

int selection_settle(json_t *selection, struct error *error)
{
    json_auto_t *ambiguous = json_array();
    json_t *one;
    size_t i;

    json_array_foreach(selection, i, one)
        for (size_t at = 0; at < i; at++) {
            json_t *other = json_array_get(selection, at);

            if (strcmp(json_member(one, "consumer"), json_member(other, "consumer")) == 0 ||
                !share_a_cgroup(one, other))
                continue;
            error_set(error, -EINVAL,
                      "%s: %s takes in what %s selects at %s, and a cgroup has one consumer; "
                      "narrow one of them",
                      json_member(one, "where"), json_member(one, "pattern"),
                      json_member(other, "consumer"), json_member(other, "where"));
            json_array_append(ambiguous, one);
            json_array_append(ambiguous, other);
        }
    json_array_foreach(ambiguous, i, one)
        json_object_set_new(one, "consumer", json_string(AMBIGUOUS));
    return json_array_size(ambiguous) > 0 ? -EINVAL : 0;
}

static int save(const char *path, json_t *selection, bool must_exist, struct error *error)
{
    json_auto_t *before = NULL;
    const int found = load(path, &before);

    if (json_equal(before, selection) || (found == -ENOENT && !must_exist))
        return 0;

    const char *name = strrchr(path, '/') + 1;
    json_auto_t *stored = json_pack("{si sO}", "format", SELECTION_FORMAT, "selectors", selection);
    AUTO_FREE char *text = json_dumps(stored, JSON_COMPACT);
    AUTO_FREE char *parent = strndup(path, (size_t)(name - path));
    AUTO_CLOSE int folder = text && parent ? open(parent, O_RDONLY | O_CLOEXEC) : -1;
    const int status = folder < 0 ? last_error() : file_replace(folder, name, text, strlen(text));

    return status < 0 ? error_system(error, status, "cannot write %s", path) : 0;
}

int selection_publish(json_t *selection, struct error *error)
{
    const int status = save(SELECTION_IN_FORCE, selection, true, error);

    /* A boot looks there, wherever the policies are. */
    if (json_array_size(selection) > 0) {
        mkdir("/etc/peergate", 0755);
        mkdir(POLICY_DIRECTORY, 0755);
    }
    return status < 0 ? status
                      : save(SELECTION_KEPT, selection, json_array_size(selection) > 0, error);
}

int selection_read(json_t **selection, struct error *error)
{
    CLEANUP(string_list_release) struct string_list paths = {0};
    const int status = load(SELECTION_IN_FORCE, selection);

    if (status == 0)
        return 0;
    if (status != -ENOENT && status != -EACCES)
        return error_system(error, status, "cannot read " SELECTION_IN_FORCE);

    /* A rootless engine may not read it, and its containers are their user's. */
    *selection = json_array();
    if (status == -EACCES || (access("/run", W_OK) < 0 && errno == EACCES))
        return 0;
    policy_folder_list(POLICY_DIRECTORY, &paths, error);
    for (size_t i = 0; i < paths.count; i++)
        add_file(*selection, paths.items[i]);
    add_kept(*selection, NULL);
    selection_settle(*selection, error);
    return *selection ? 0 : error_system(error, -ENOMEM, "cannot list the selectors");
}
