#include "run/launch/hide.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "run/launch/mount_tools.h"
#include "run/launch/own_sockets.h"
#include "util/file.h"
#include "util/path_pattern.h"

/* It stays ours if our user namespace has no id for that owner. */
static bool give(const char *path, const struct stat *like)
{
    return chown(path, like->st_uid, like->st_gid) == 0 || errno == EINVAL;
}

/*
 * Fills the empty directory `path` with the entries of `old`, but for the hidden ones. An entry
 * that cannot be carried over is left out, which errs on the side of hiding.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than REBUILT_DEPTH. */
static void carry_over(int old, const char *path, const struct string_list *hidden, unsigned depth)
{
    AUTO_CLOSEDIR DIR *directory = old < 0 ? NULL : fdopendir(old);

    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        char target[PATH_MAX] = "";
        AUTO_FREE char *child = NULL;
        struct stat file;

        if (file_is_dot(name) || asprintf(&child, "%s/%s", path, name) < 0)
            continue;

        const enum path_match match = path_patterns_match(hidden, child);
        if (match >= PATH_MATCHES)
            continue;
        if (readlinkat(old, name, target, sizeof(target) - 1) > 0) {
            if (symlink(target, child) < 0)
                continue;
        } else if (match == PATH_APART || entry->d_type != DT_DIR || depth == 0) {
            AUTO_CLOSE int copy = mount_copy(old, name);

            mount_graft(copy, child);
        } else if (fstatat(old, name, &file, 0) == 0 && S_ISDIR(file.st_mode) &&
                   mkdir(child, 0) == 0 && give(child, &file) &&
                   chmod(child, file.st_mode & 07777) == 0) {
            carry_over(openat(old, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), child, hidden,
                       depth - 1);
        }
    }
}

static int cover_all(const struct covers *covers, struct error *error)
{
    AUTO_CLOSE int old = open(REBUILT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = old < 0 ? last_error() : mount_cover(REBUILT_DIRECTORY);

    if (status < 0)
        return error_system(error, status, "cannot hide the sockets in " REBUILT_DIRECTORY);
    carry_over(take_fd(&old), REBUILT_DIRECTORY, &covers->hidden, REBUILT_DEPTH);

    for (size_t i = 0; i < covers->paths.count; i++) {
        AUTO_CLOSE int file = open(covers->paths.items[i], O_PATH | O_CLOEXEC);

        /* An earlier run's gpg-agent leaves such a one, which the next must be able to replace. */
        if (socket_is_abandoned(covers->paths.items[i], file))
            continue;
        status = mount_cover(covers->paths.items[i]);
        if (status < 0 && status != -ENOENT)
            return error_system(error, status, "cannot hide %s", covers->paths.items[i]);
    }
    return 0;
}

int hide_paths(const struct covers *covers, struct error *error)
{
    const struct string_list *exposed = &covers->exposed;
    AUTO_FREE int *copies = calloc(exposed->count + 1, sizeof(*copies));

    if (!copies)
        return error_system(error, -ENOMEM, "cannot hide paths");
    for (size_t i = 0; i < exposed->count; i++)
        copies[i] = mount_copy(AT_FDCWD, exposed->items[i]);

    int status = cover_all(covers, error);
    for (size_t i = 0; i < exposed->count; i++) {
        AUTO_CLOSE int copy = copies[i];

        if (status == 0 && (status = copy < 0 ? copy : mount_graft(copy, exposed->items[i])) < 0)
            error_system(error, status, "cannot expose %s", exposed->items[i]);
    }
    return status;
}
