#include "run/launch/mount_tools.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>

#include "util/macros.h"
#include "util/text.h"

static int mount_memory(const char *path, const char *options)
{
    return mount("peergate", path, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0 ? last_error() : 0;
}

static int cover_file(const char *path)
{
    struct mount_attr mark = {.attr_set = MOUNT_ATTR_NOSYMFOLLOW};
    AUTO_CLOSE int null = mount_copy(AT_FDCWD, "/dev/null");

    if (null < 0)
        return null;
    return mount_setattr(null, "", AT_EMPTY_PATH, &mark, sizeof(mark)) < 0 ||
                   move_mount(null, "", AT_FDCWD, path,
                              MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0
               ? last_error()
               : 0;
}

int mount_cover(const char *path)
{
    struct stat old;
    char options[96];

    if (stat(path, &old) < 0)
        return last_error();
    if (!S_ISDIR(old.st_mode))
        return cover_file(path);

    snprintf(options, sizeof(options), "mode=%o,size=64m,uid=%u,gid=%u", old.st_mode & 07777,
             old.st_uid, old.st_gid);

    const int status = mount_memory(path, options);
    if (status != -EINVAL)
        return status;
    *strstr(options, ",uid=") = '\0';
    return mount_memory(path, options);
}

int mount_copy(int parent, const char *path)
{
    const int fd = open_tree(parent, path,
                             OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_NO_AUTOMOUNT |
                                 AT_EMPTY_PATH);

    return fd < 0 ? last_error() : fd;
}

static void make_parents(const char *path)
{
    char parent[PATH_MAX];

    text_copy(parent, sizeof(parent), path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent, 0) == 0)
            chmod(parent, 0755);
        *slash = '/';
    }
}

int mount_graft(int copy, const char *path)
{
    struct statx root;

    /* Asking for nothing but the type works even on a FUSE mount that shuts root out. */
    if (statx(copy, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &root) < 0)
        return last_error();
    make_parents(path);
    if (S_ISDIR(root.stx_mode) || root.stx_mode == 0)
        mkdir(path, 0);
    else
        mknod(path, S_IFREG, 0);
    return move_mount(copy, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) < 0 ? last_error() : 0;
}

int mount_seal(const char *path)
{
    struct mount_attr sealed = {.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE};
    const unsigned flags = AT_RECURSIVE | AT_NO_AUTOMOUNT;

    if (mount_setattr(AT_FDCWD, path, flags, &sealed, sizeof(sealed)) == 0)
        return 0;
    /* It is not a mount of its own, so make it one. */
    if (errno != EINVAL || mount(path, path, NULL, MS_BIND | MS_REC, NULL) < 0 ||
        mount_setattr(AT_FDCWD, path, flags, &sealed, sizeof(sealed)) < 0)
        return last_error();
    return 0;
}
