#include "daemon/newcomers.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "control/folders.h"
#include "control/selection.h"
#include "datapath/guard.h"
#include "util/text.h"

/* A link ROUND.ID to each cgroup that we froze. */
#define FROZEN_DIRECTORY RUN_DIRECTORY "/frozen"

static bool is_selected(const json_t *selection, const char *below)
{
    char parent[PATH_MAX];
    const json_t *item;
    size_t i;

    json_array_foreach(selection, i, item) {
        const char *pattern = json_member(item, "pattern");

        if (selection_is(item, "cgroup") &&
            (selector_split_cgroup(pattern, parent)
                 ? fnmatch(pattern, below, FNM_PATHNAME | FNM_NOESCAPE) == 0
                 : strcmp(parent, below) == 0))
            return true;
    }
    return false;
}

/* One that its owner has frozen is not ours to thaw. */
static void freeze(const struct cgroup *child, uint64_t round)
{
    CLEANUP(bytes_release) struct bytes state = {0};
    AUTO_CLOSE int parent = control_open_directory();
    AUTO_CLOSE int folder = file_open_private_directory(parent, FROZEN_DIRECTORY);
    char name[NAME_MAX];

    snprintf(name, sizeof(name), "%" PRIu64 ".%" PRIu64, round, child->id);
    if (file_read(child->fd, "cgroup.freeze", NAME_MAX, &state) == 0 &&
        text_starts_with(state.data, "0") && symlinkat(child->path, folder, name) == 0 &&
        file_put(child->fd, "cgroup.freeze", "1") < 0)
        unlinkat(folder, name, 0);
}

void newcomers_receive(const json_t *selection, const char *parent, const char *name,
                       uint64_t round)
{
    CLEANUP(cgroup_close) struct cgroup guarded = CGROUP_NONE;
    CLEANUP(cgroup_close) struct cgroup child = CGROUP_NONE;
    AUTO_FREE char *path = text_format("%s/%s", parent, name);
    struct error ignored;

    if (!path || cgroup_open(path, &child, &ignored) < 0)
        return;
    if (is_selected(selection, path + strlen(cgroup_root()) + 1))
        freeze(&child, round);
    else if (cgroup_open(parent, &guarded, &ignored) == 0)
        guard_let_pass(&guarded, &child);
}

void newcomers_thaw(uint64_t round)
{
    AUTO_CLOSEDIR DIR *folder = file_list(AT_FDCWD, FROZEN_DIRECTORY);

    for (const struct dirent *entry; folder && (entry = file_next(folder));) {
        CLEANUP(cgroup_close) struct cgroup child = CGROUP_NONE;
        char path[PATH_MAX] = "";
        char *rest;

        if (strtoull(entry->d_name, &rest, 10) >= round || *rest != '.')
            continue;
        if (readlinkat(dirfd(folder), entry->d_name, path, sizeof(path) - 1) > 0 &&
            cgroup_open(path, &child, &(struct error){""}) == 0 &&
            child.id == strtoull(rest + 1, NULL, 10))
            file_put(child.fd, "cgroup.freeze", "0");
        unlinkat(dirfd(folder), entry->d_name, 0);
    }
}
