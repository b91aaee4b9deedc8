#include "datapath/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "bpf/layout.h"
#include "util/file.h"
#include "util/text.h"

enum {
    LOCK_TIMEOUT_MS = 200
};

/* Held on the parent of the mount point, which is the same before and after a mount. */
static int lock_pins(void)
{
    AUTO_CLOSE int fd = open(BPFFS_PATH "/..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* Anyone can take this lock, so it only orders our own instances and is never insisted on. */
    if (fd >= 0)
        file_lock_within(fd, LOCK_TIMEOUT_MS);
    return take_fd(&fd);
}

static int mount_bpffs(struct error *error)
{
    struct statfs filesystem;

    if (statfs(BPFFS_PATH, &filesystem) == 0 && (uint32_t)filesystem.f_type == BPF_FS_MAGIC)
        return 0;
    if (mount("bpf", BPFFS_PATH, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
        return error_system(error, last_error(), "cannot mount bpffs on " BPFFS_PATH);
    return 0;
}

int pins_raise_format(const char *path, struct error *error)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char ours[16];

    snprintf(ours, sizeof(ours), "%d", LAYOUT_VERSION);
    unlinkat(directory, "format_next", 0);
    if (symlinkat(ours, directory, "format_next") < 0 ||
        renameat(directory, "format_next", directory, "format") < 0)
        return error_system(error, last_error(), "cannot write to %s", path);
    return 0;
}

static int check_format(int directory, const char *path, struct error *error)
{
    char ours[16];
    char theirs[16] = "";

    snprintf(ours, sizeof(ours), "%d", LAYOUT_VERSION);
    if (symlinkat(ours, directory, "format") == 0)
        return 0;
    if (errno != EEXIST || readlinkat(directory, "format", theirs, sizeof(theirs) - 1) < 0)
        return error_system(error, last_error(), "cannot write to %s", path);
    if (strcmp(theirs, "1") != 0 && strcmp(theirs, ours) != 0)
        return error_set(error, -EPROTO,
                         "the maps in %s have format %s, and this build knows only %s; start the "
                         "release that made them, or a later one",
                         path, theirs, ours);
    return 0;
}

int pins_prepare(const char *instance, char path[PATH_MAX], struct error *error)
{
    AUTO_CLOSE int lock = lock_pins();
    const int status = mount_bpffs(error);

    if (status < 0)
        return status;
    snprintf(path, PATH_MAX, PINS_PATH "/%s", instance);

    AUTO_CLOSE int all = file_open_private_directory(AT_FDCWD, PINS_PATH);
    AUTO_CLOSE int directory = all < 0 ? all : file_open_private_directory(all, instance);
    if (directory < 0)
        return error_system(error, directory, "cannot make %s", path);
    return check_format(directory, path, error);
}

void pins_remove(const char *instance)
{
    AUTO_CLOSE int lock = lock_pins();
    char path[PATH_MAX];

    snprintf(path, sizeof(path), PINS_PATH "/%s", instance);
    file_remove_directory(AT_FDCWD, path);
    rmdir(PINS_PATH); /* succeeds for the last instance only */
}

json_t *pins_list(const char *instance)
{
    AUTO_FREE char *path = text_format(PINS_PATH "/%s", instance);
    AUTO_CLOSEDIR DIR *directory = path ? file_list(AT_FDCWD, path) : NULL;
    json_t *ids = json_object();

    for (const struct dirent *entry; directory && (entry = file_next(directory));) {
        AUTO_FREE char *pin = text_format("%s/%s", path, entry->d_name);
        const bool is_map =
            entry->d_type != DT_LNK && !text_starts_with(entry->d_name, LINK_PREFIX);
        AUTO_CLOSE int map = pin && is_map ? bpf_obj_get(pin) : -1;
        struct bpf_map_info info = {0};

        if (map >= 0 && bpf_obj_get_info_by_fd(map, &info, &(uint32_t){sizeof(info)}) == 0)
            json_object_set_new(ids, entry->d_name, json_integer(info.id));
    }
    return ids;
}

int pins_restore(const char *instance, const json_t *ids, struct error *error)
{
    char path[PATH_MAX];
    const int status = pins_prepare(instance, path, error);
    const char *name;
    const json_t *id;

    if (status < 0)
        return status;
    json_object_foreach((json_t *)ids, name, id) {
        AUTO_FREE char *pin = text_format("%s/%s", path, name);
        AUTO_CLOSE int map = bpf_map_get_fd_by_id((uint32_t)json_integer_value(id));

        if (map >= 0 && pin && bpf_obj_pin(map, pin) < 0 && errno != EEXIST)
            return error_system(error, last_error(), "cannot pin %s", pin);
    }
    return 0;
}

int pins_reopen_to_read(int map)
{
    struct bpf_map_info info = {0};
    union bpf_attr request;

    if (bpf_obj_get_info_by_fd(map, &info, &(uint32_t){sizeof(info)}) < 0)
        return last_error();
    memset(&request, 0, sizeof(request));
    request.map_id = info.id;
    request.open_flags = BPF_F_RDONLY;
    return (int)syscall(SYS_bpf, BPF_MAP_GET_FD_BY_ID, &request, sizeof(request));
}

uint32_t pins_map_id(int map)
{
    struct bpf_map_info info = {0};

    bpf_obj_get_info_by_fd(map, &info, &(uint32_t){sizeof(info)});
    return info.id;
}

bool pins_map_exists(uint32_t id)
{
    uint32_t next = 0;

    return bpf_map_get_next_id(id - 1, &next) == 0 && next == id;
}
