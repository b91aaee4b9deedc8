/* Reads `applies_to`, and refuses the selectors that no host could keep from the first packet. */
#include <fnmatch.h>
#include <string.h>

#include "policy/load/loader.h"
#include "util/text.h"

#define UNIT_CHARACTERS LETTERS_AND_DIGITS ":-_.\\"

static int add_selector(struct loader *loader, enum selector_kind kind, const char *pattern,
                        const struct location *where)
{
    struct policy *policy = loader->policy;
    struct selector *selector = &loader->selectors[policy->selector_count];

    if (policy->selector_count == LIMIT_SELECTORS)
        return refuse(loader->error, where, "applies_to has more than %d selectors; use wildcards",
                      LIMIT_SELECTORS);
    *selector = (struct selector){.kind = kind, .where = *where};
    policy->selectors = loader->selectors;
    policy->selector_count++;
    return keep_text(loader, pattern, &selector->pattern);
}

static int expect_word(struct loader *loader, const struct node *node, const char *what,
                       const char *characters)
{
    const int status = expect_text(loader, node, what);

    if (status == 0 && (!node->text[0] || strlen(node->text) > LIMIT_SELECTOR_LENGTH ||
                        node->text[strspn(node->text, characters)]))
        return refuse(loader->error, &node->where,
                      "%s cannot be %s; use up to %d letters, digits and any of %s",
                      quote(node->text).text, what, LIMIT_SELECTOR_LENGTH,
                      characters + strlen(LETTERS_AND_DIGITS));
    return status;
}

static int read_unit(struct loader *loader, const struct node *node)
{
    static const char *const other_kinds[] = {".scope", ".slice", ".socket", ".timer", ".target",
                                              ".mount", ".path",  ".swap",   NULL};
    char pattern[NAME_MAX];
    char name[NAME_MAX];
    const int status = expect_word(loader, node, "a unit", UNIT_CHARACTERS "@*");

    if (status < 0)
        return status;

    const char *suffix = strrchr(node->text, '.');
    if (suffix && text_is_among(suffix, other_kinds))
        return refuse(loader->error, &node->where,
                      "systemd can hold back the start only of a service, and %s is none; name "
                      "its service, or its slice under slices",
                      quote(node->text).text);
    snprintf(pattern, sizeof(pattern), "%s%s", node->text,
             text_ends_with(node->text, ".service") ? "" : ".service");
    if (strchr(".@-", pattern[0]) || !selector_dropin_name(pattern, name))
        return refuse(loader->error, &node->where,
                      "systemd cannot hold back the start of just the services %s; write NAME, "
                      "PREFIX-* or TEMPLATE@*, or put them in a slice and name that under slices",
                      quote(node->text).text);
    if (strcmp(pattern, "peergate.service") == 0 || text_starts_with(pattern, "peergate-") ||
        text_starts_with(pattern, "systemd-*"))
        return refuse(loader->error, &node->where,
                      "%s takes in services that the daemon needs; name others",
                      quote(node->text).text);
    return add_selector(loader, SELECT_UNIT, pattern, &node->where);
}

static int read_slice(struct loader *loader, const struct node *node)
{
    char slice[NAME_MAX];
    char path[PATH_MAX];
    const int status = expect_word(loader, node, "a slice", UNIT_CHARACTERS);

    if (status < 0)
        return status;
    snprintf(slice, sizeof(slice), "%s%s", node->text,
             text_ends_with(node->text, ".slice") ? "" : ".slice");
    if (strcmp(slice, "-.slice") == 0 || strcmp(slice, "system.slice") == 0)
        return refuse(loader->error, &node->where,
                      "%s holds the daemon, which would cut itself off; give the services a "
                      "Slice= of their own, or name them under units",
                      slice);
    if (!selector_slice_path(slice, path))
        return refuse(loader->error, &node->where,
                      "%s is not the name of a slice; write one such as jobs.slice",
                      quote(node->text).text);
    return add_selector(loader, SELECT_SLICE, slice, &node->where);
}

static int read_user(struct loader *loader, const struct node *node)
{
    const int status = expect_word(loader, node, "a user", LETTERS_AND_DIGITS "-_.@$");

    return status < 0 ? status : add_selector(loader, SELECT_USER, node->text, &node->where);
}

static const char *cgroup_mistake(const char *pattern)
{
    char parent[PATH_MAX];
    char path[PATH_MAX];
    const char *children = selector_split_cgroup(pattern, parent);

    snprintf(path, sizeof(path), "/%s/", pattern);
    if (strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") ||
        text_starts_with(path, "/sys/fs/cgroup/"))
        return "is no plain path below the cgroup root; write one such as jobs/*";
    if (!*parent)
        return "would need a guard on the root cgroup; put those cgroups below one of their own, "
               "as in jobs/*";
    if (children && strchr(children, '/'))
        return "has a * before its last part, where no guard can wait; name each parent";
    parent[strcspn(parent, "/")] = '\0';
    if (fnmatch("*.slice", parent, 0) == 0 || fnmatch("*.scope", parent, 0) == 0 ||
        fnmatch("*.service", parent, 0) == 0)
        return "is systemd's, which removes it and makes it anew; use slices or units";
    return NULL;
}

static int read_cgroup(struct loader *loader, const struct node *node)
{
    char pattern[NAME_MAX];
    const int status = expect_word(loader, node, "a cgroup", UNIT_CHARACTERS "@+=,/*");

    if (status < 0)
        return status;

    /* What lies below a selected cgroup is selected with it. */
    text_copy(pattern, sizeof(pattern), node->text + (node->text[0] == '/'));
    if (text_ends_with(pattern, "/**"))
        pattern[strlen(pattern) - strlen("/**")] = '\0';

    const char *mistake = cgroup_mistake(pattern);
    return mistake ? refuse(loader->error, &node->where, "%s %s", quote(node->text).text, mistake)
                   : add_selector(loader, SELECT_CGROUP, pattern, &node->where);
}

static int read_label_pair(struct loader *loader, const struct pair *pair)
{
    char pattern[2 * NAME_MAX];
    int status = expect_word(loader, &pair->key, "a label", LETTERS_AND_DIGITS "-_./");

    if (status == 0)
        status =
            expect_word(loader, &pair->value, "a label's value", LETTERS_AND_DIGITS "-_./:@+=,* ");
    if (status < 0)
        return status;
    snprintf(pattern, sizeof(pattern), "%s=%s", pair->key.text, pair->value.text);
    return add_selector(loader, SELECT_LABEL, pattern, &pair->key.where);
}

static int read_labels(struct loader *loader, const struct node *map)
{
    int status = expect_map(loader, map, "containers.labels");

    for (size_t i = 0; status == 0 && i < map->count; i++)
        status = read_label_pair(loader, &map->pairs[i]);
    return status;
}

static int read_image(struct loader *loader, const struct node *node)
{
    const int status = expect_word(loader, node, "an image", LETTERS_AND_DIGITS "-_./:@*");

    return status < 0 ? status : add_selector(loader, SELECT_IMAGE, node->text, &node->where);
}

static int read_images(struct loader *loader, const struct node *list)
{
    return read_each(loader, list, "containers.images", read_image);
}

static int read_containers(struct loader *loader, const struct node *map)
{
    static const struct key keys[] = {{"labels", read_labels}, {"images", read_images}, {0}};

    return read_keys(loader, map, "applies_to.containers", keys);
}

static int read_units(struct loader *loader, const struct node *list)
{
    return read_each(loader, list, "applies_to.units", read_unit);
}

static int read_slices(struct loader *loader, const struct node *list)
{
    return read_each(loader, list, "applies_to.slices", read_slice);
}

static int read_users(struct loader *loader, const struct node *list)
{
    return read_each(loader, list, "applies_to.users", read_user);
}

static int read_cgroups(struct loader *loader, const struct node *list)
{
    return read_each(loader, list, "applies_to.cgroups", read_cgroup);
}

int read_applies_to(struct loader *loader, const struct node *map)
{
    static const struct key keys[] = {
        {"units", read_units},     {"slices", read_slices},         {"users", read_users},
        {"cgroups", read_cgroups}, {"containers", read_containers}, {0},
    };

    loader->selectors = arena_alloc(loader->arena, LIMIT_SELECTORS, sizeof(struct selector));

    /* Only `{}` is an empty list. A file that was cut short before its first selector has none. */
    if (map->kind == NODE_MAP && map->count == 0)
        loader->policy->selectors = loader->selectors;
    return loader->selectors ? read_keys(loader, map, "applies_to", keys) : -ENOMEM;
}
