#include "control/runs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "control/socket.h"
#include "util/file.h"
#include "util/text.h"

enum {
    CARD_FORMAT = 1,
    CARD_LIMIT = 1024 * 1024,
};

bool run_name_is_valid(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const size_t length = strspn(name, plain);

    return !name[length] && length < RUN_NAME_SIZE && name[strspn(name, "0123456789")] &&
           !strchr(".-", name[0]);
}

static int is_run_socket(const struct dirent *entry)
{
    return text_starts_with(entry->d_name, "run-") && text_ends_with(entry->d_name, ".sock");
}

/* A run that has yet to write its card is known by its pid alone. */
static json_t *read_card(const struct control_folder *folder, const char *instance)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    AUTO_FREE char *path = text_format("%s/%s" CARD_SUFFIX, folder->path, instance);
    json_t *card = path && file_read(AT_FDCWD, path, CARD_LIMIT, &text) == 0
                       ? json_loadb(text.data, text.size, 0, NULL)
                       : NULL;

    if (!card)
        card = json_pack("{sI}", "pid", strtoll(instance + strlen("run-"), NULL, 10));
    json_object_set_new(card, "instance", json_string(instance));
    return card;
}

static void add_cards(const struct control_folder *folder, json_t *cards)
{
    AUTO_FREE struct dirent **entries = NULL;
    const int count = scandir(folder->path, &entries, is_run_socket, versionsort);

    for (int i = 0; i < count; i++) {
        char *instance = entries[i]->d_name;

        *strrchr(instance, '.') = '\0';
        if (control_is_served(folder, instance))
            json_array_append_new(cards, read_card(folder, instance));
        free(entries[i]);
    }
}

json_t *runs_list(void)
{
    struct control_folder folders[CONTROL_FOLDERS_MAX];
    const size_t count = control_folders_list(folders);
    json_t *cards = json_array();

    for (size_t i = 0; i < count; i++)
        add_cards(&folders[i], cards);
    return cards;
}

void runs_name_instance(char *instance, size_t size)
{
    struct control_folder folder;
    AUTO_CLOSE int directory = control_folder_open(&folder, &(struct error){""});

    snprintf(instance, size, "run-%d", getpid());
    for (int suffix = 2; directory >= 0 && control_is_served(&folder, instance); suffix++)
        snprintf(instance, size, "run-%d-%d", getpid(), suffix);
}

/* A card is written once its socket listens, so one without a listener is of a killed run. */
static void sweep(const struct control_folder *folder, int directory)
{
    AUTO_CLOSEDIR DIR *entries = file_list(directory, ".");

    for (const struct dirent *entry; entries && (entry = file_next(entries));) {
        if (!text_starts_with(entry->d_name, "run-") || !text_ends_with(entry->d_name, CARD_SUFFIX))
            continue;

        AUTO_FREE char *instance = strndup(entry->d_name, strcspn(entry->d_name, "."));
        if (instance && !control_is_served(folder, instance))
            control_remove(instance);
    }
}

static bool is_taken(const char *name, uid_t owner)
{
    json_auto_t *cards = runs_list();
    const json_t *card;
    size_t i;

    json_array_foreach(cards, i, card)
        if (strcmp(json_member(card, "name"), name) == 0 &&
            json_integer_value(json_object_get(card, "uid")) == owner)
            return true;
    return false;
}

int runs_publish(const char *instance, uid_t owner, json_t *card, struct error *error)
{
    json_auto_t *owned = card;
    const char *name = json_member(card, "name");
    struct control_folder folder;
    AUTO_CLOSE int directory = control_folder_open(&folder, error);

    if (directory < 0)
        return directory;
    sweep(&folder, directory);

    AUTO_CLOSE int lock = openat(directory, "names.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    AUTO_FREE char *file = text_format("%s" CARD_SUFFIX, instance);

    if (lock < 0 || (name[0] && flock(lock, LOCK_EX) < 0))
        return error_system(error, last_error(), "cannot use %s", folder.path);
    if (name[0] && is_taken(name, owner))
        return error_set(error, -EEXIST, "another run is called %s; see peergate ps", name);

    json_object_update_new(card,
                           json_pack("{si sI}", "format", CARD_FORMAT, "uid", (json_int_t)owner));
    AUTO_FREE char *text = json_dumps(card, JSON_COMPACT);
    int status =
        text && file ? file_replace_until_reboot(directory, file, text, strlen(text)) : -ENOMEM;
    if (status == 0 && owner != geteuid() &&
        fchownat(directory, file, owner, 0, AT_SYMLINK_NOFOLLOW) < 0)
        status = last_error();
    return status < 0 ? error_system(error, status, "cannot write to %s", folder.path) : 0;
}

static bool is_meant(const json_t *card, const char *selector)
{
    uint64_t pid;

    if (selector && text_to_number(selector, INT32_MAX, &pid))
        return json_integer_value(json_object_get(card, "pid")) == (json_int_t)pid;
    return !selector || strcmp(json_member(card, "name"), selector) == 0;
}

int runs_find(const char *selector, json_t **card, struct error *error)
{
    const char *whose = geteuid() == 0 ? "" : " of yours";
    json_auto_t *cards = runs_list();
    json_t *found = NULL;
    json_t *at;
    size_t i;

    json_array_foreach(cards, i, at) {
        if (!is_meant(at, selector))
            continue;
        if (found)
            return error_set(error, -ENOTUNIQ,
                             "there are several runs; pick one from peergate ps with --run%s",
                             selector ? " PID" : "");
        found = at;
    }
    if (!found && !selector)
        return error_set(error, -ECONNREFUSED, "there is no `peergate run`%s", whose);
    if (!found)
        return error_set(error, -ECONNREFUSED, "no `peergate run`%s has the %s %s", whose,
                         run_name_is_valid(selector) ? "name" : "pid", selector);
    *card = json_incref(found);
    return 0;
}
