#include "integrations/oci/running.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "integrations/oci/records.h"
#include "net/netns.h"
#include "proto/json/value.h"
#include "util/text.h"

enum {
    SHORT_ID_LENGTH = 12,
    MOUNTS_LIMIT = 16 << 20,
};

/* The name is ID, or ENGINE-ID, with ".scope" under systemd. */
static bool find_id(const char *name, char id[CONTAINER_ID_LENGTH + 1])
{
    const char *dash = strrchr(name, '-');
    const char *start = dash ? dash + 1 : name;

    text_copy(id, CONTAINER_ID_LENGTH + 1, start);
    return strspn(start, "0123456789abcdef") == CONTAINER_ID_LENGTH && !strstr(name, "conmon") &&
           strchr(".", start[CONTAINER_ID_LENGTH]);
}

static void note_process(pid_t pid, void *found)
{
    *(pid_t *)found = pid;
}

static bool find_process(const struct cgroup *cgroup, void *found)
{
    if (*(pid_t *)found == 0)
        cgroup_each_task(cgroup, CGROUP_PROCESSES, note_process, found);
    return *(pid_t *)found == 0;
}

/* Cuts the top layer of the root out of a mountinfo, or returns NULL. */
static char *cut_top_layer(char *mounts)
{
    for (char *line; (line = strsep(&mounts, "\n"));) {
        char point[3] = "";
        char *options = strstr(line, " - overlay ");
        char *layer = options ? strstr(strrchr(options, ' '), ",upperdir=") : NULL;

        if (layer && sscanf(line, "%*s %*s %*s %*s %2s", point) == 1 && strcmp(point, "/") == 0) {
            layer += strlen(",upperdir=");
            return strsep(&layer, ",");
        }
    }
    return NULL;
}

/* Keeps of a path what only root can have made: no link, and no folder that is another's. */
static void cut_to_roots_part(char *path)
{
    char *end = path;
    struct stat folder;

    for (char *slash = path; *path == '/' && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';

        const bool is_roots = lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) &&
                              folder.st_uid == 0 && !(folder.st_mode & (S_IWGRP | S_IWOTH));
        *slash = '/';
        if (!is_roots)
            break;
        end = slash + 1;
    }
    *end = '\0';
}

json_t *running_describe(const struct cgroup *cgroup)
{
    CLEANUP(bytes_release) struct bytes mounts = {0};
    char id[CONTAINER_ID_LENGTH + 1];
    char path[32];
    pid_t pid = 0;

    if (find_id(strrchr(cgroup->path, '/') + 1, id))
        cgroup_each(cgroup, find_process, &pid);
    if (pid == 0)
        return NULL;

    /* The top layer of its root leads to the engine's storage, wherever that is. */
    snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);
    file_read(AT_FDCWD, path, MOUNTS_LIMIT, &mounts);

    /* In a user namespace it can mount what it likes, and so lead to records of its own making. */
    char *layer = cut_top_layer(mounts.data);
    if (layer && namespace_inode(pid, "user") != namespace_inode(0, "user"))
        cut_to_roots_part(layer);

    json_t *record = records_read(id, layer ? layer : "", NULL);
    json_object_set_new(record, "cgroup", json_text(cgroup->path));
    return record;
}

static bool collect(const struct cgroup *cgroup, void *list)
{
    /* A user names the cgroups of their own manager, and of a rootless engine, as they like. */
    if (strstr(cgroup->path, ".slice/user@"))
        return false;

    json_t *record = running_describe(cgroup);
    json_array_append_new(list, record);
    return !record;
}

json_t *running_list(void)
{
    CLEANUP(cgroup_close) struct cgroup root = CGROUP_NONE;
    json_t *list = json_array();

    if (cgroup_open(cgroup_root(), &root, &(struct error){""}) == 0)
        cgroup_each(&root, collect, list);
    return list;
}

int running_find(const char *name, char cgroup[PATH_MAX], struct error *error)
{
    json_auto_t *list = running_list();
    const json_t *record;
    size_t found = 0;
    size_t i;

    json_array_foreach(list, i, record)
        if ((*name && strcmp(json_member(record, "name"), name) == 0) ||
            (strlen(name) >= SHORT_ID_LENGTH && text_starts_with(json_member(record, "id"), name)))
            found += text_copy(cgroup, PATH_MAX, json_member(record, "cgroup"));
    if (found > 1)
        return error_set(error, -ENOTUNIQ, "%zu containers are called '%.100s'; give the id", found,
                         name);
    return found == 1 ? 0
                      : error_set(error, -ENOENT,
                                  "no container '%.100s' is running; `peergate status "
                                  "--unconfined` lists those that could be attached",
                                  name);
}
