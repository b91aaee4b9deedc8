#include "control/marks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "control/folders.h"
#include "proto/json/value.h"

enum {
    MARK_PATH_SIZE = 64,
    MARK_LIMIT = 64 << 20,
};

static uint64_t id_of(const json_t *mark)
{
    return (uint64_t)json_integer_value(json_object_get(mark, "cgroup_id"));
}

static const char *path_of(uint64_t cgroup_id, const json_t *mark, char path[MARK_PATH_SIZE])
{
    snprintf(path, MARK_PATH_SIZE, MARKS_DIRECTORY "/%" PRIu64 "%s", cgroup_id,
             json_object_get(mark, "guard") ? ".guard" : "");
    return path;
}

int marks_put(const struct cgroup *cgroup, json_t *mark, struct error *error)
{
    json_auto_t *owned = mark;
    AUTO_CLOSE int parent = control_open_directory();
    AUTO_CLOSE int folder = file_open_private_directory(parent, MARKS_DIRECTORY);
    char path[MARK_PATH_SIZE];

    json_object_set_new(owned, "cgroup", json_text(cgroup->path));
    json_object_set_new(owned, "cgroup_id", json_integer((json_int_t)cgroup->id));
    path_of(cgroup->id, owned, path);

    AUTO_FREE char *text = json_dumps(owned, JSON_COMPACT);
    int status = text ? folder : -ENOMEM;
    if (status >= 0)
        status = file_replace_until_reboot(folder, strrchr(path, '/') + 1, text, strlen(text));
    return status < 0 ? error_system(error, status, "cannot write %s", path) : 0;
}

int marks_put_at(const char *path, json_t *mark, struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    json_auto_t *owned = mark;
    const int status = cgroup_open(path, &cgroup, error);

    return status < 0 ? status : marks_put(&cgroup, json_incref(owned), error);
}

bool marks_has(const struct cgroup *cgroup)
{
    return access(path_of(cgroup->id, NULL, (char[MARK_PATH_SIZE]){""}), F_OK) == 0;
}

void marks_drop(const struct cgroup *cgroup)
{
    unlink(path_of(cgroup->id, NULL, (char[MARK_PATH_SIZE]){""}));
}

void marks_remove(const json_t *mark)
{
    unlink(path_of(id_of(mark), mark, (char[MARK_PATH_SIZE]){""}));
}

json_t *marks_list(void)
{
    AUTO_CLOSEDIR DIR *folder = file_list(AT_FDCWD, MARKS_DIRECTORY);
    json_t *marks = json_array();

    for (const struct dirent *entry; folder && (entry = file_next(folder));) {
        CLEANUP(bytes_release) struct bytes text = {0};
        CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;

        if (entry->d_name[0] == '.' ||
            file_read(dirfd(folder), entry->d_name, MARK_LIMIT, &text) < 0)
            continue;

        json_auto_t *mark = json_loadb(text.data, text.size, 0, NULL);
        const int status = cgroup_open(json_member(mark, "cgroup"), &cgroup, &(struct error){""});
        if (status == 0 && cgroup.id == id_of(mark))
            json_array_append(marks, mark);
        else if (status == 0 || status == -ENOENT)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    return marks;
}
