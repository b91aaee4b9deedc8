#include "integrations/oci/trust_store.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "pki/store_bundle.h"
#include "proto/json/value.h"

static int open_of(pid_t pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void make_folder(int root, const char *inside, const char *name)
{
    AUTO_CLOSE int parent = file_find_inside(root, inside);
    const mode_t mask = umask(022);
    struct stat folder;

    if (fstat(parent, &folder) == 0 && mkdirat(parent, name, 0755) == 0)
        (void)!fchownat(parent, name, folder.st_uid, folder.st_gid, AT_SYMLINK_NOFOLLOW);
    umask(mask);
}

/* A slim image keeps our CA, through the last of them, once it installs ca-certificates. */
static bool make_mount_points(int root)
{
    make_folder(root, "/", "etc");
    make_folder(root, "/etc", "ssl");
    make_folder(root, "/etc/ssl", "certs");
    make_folder(root, SYSTEM_ANCHOR_PARENT, SYSTEM_ANCHOR_NAME);

    AUTO_CLOSE int folder = file_find_inside(root, SYSTEM_HASHED_FOLDER "/");
    return folder >= 0;
}

bool trust_store_prepare(const struct bundle *bundle)
{
    const char *path = json_member(json_object_get(bundle->config, "root"), "path");
    AUTO_CLOSE int root = openat(bundle->fd, path, O_PATH | O_CLOEXEC);

    return root >= 0 && make_mount_points(root);
}

int trust_store_cover(pid_t container, const struct bytes *authority, struct error *error)
{
    AUTO_CLOSE int root = open_of(container, "root");
    AUTO_CLOSE int namespace = open_of(container, "ns/mnt");
    struct store_mount mounts[SYSTEM_STORE_COUNT];
    size_t count = 0;
    int status = 0;

    if (root < 0 || namespace < 0)
        return error_system(error, last_error(), "cannot open the container's root");
    make_mount_points(root);
    for (; status == 0 && count < SYSTEM_STORE_COUNT; count++) {
        status = store_mount_prepare(count, root, authority, &mounts[count], error);
        if (status == 0 && mounts[count].copy >= 0 &&
            strcmp(system_store_folder(count), SYSTEM_HASHED_FOLDER) == 0)
            status = store_bundle_add(root, mounts[count].copy, authority, error);
        if (status == 0)
            status = store_mount_finish(&mounts[count], error);
    }

    /* As a slave, so that no volume carries these mounts to the host. */
    if (status == 0 &&
        (setns(namespace, CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0))
        status = error_system(error, last_error(), "cannot enter the container's mounts");
    for (size_t i = 0; i < count; i++) {
        if (status == 0)
            status = store_mount_attach(&mounts[i], error);
        store_mount_release(&mounts[i]);
    }
    return status;
}
