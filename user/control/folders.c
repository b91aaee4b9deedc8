#include "control/folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

static struct control_folder in_session(uid_t uid)
{
    struct control_folder folder;

    snprintf(folder.path, sizeof(folder.path), "/run/user/%u/" SESSION_FOLDER, uid);
    return folder;
}

static struct control_folder in_tmp(uid_t uid)
{
    struct control_folder folder;

    snprintf(folder.path, sizeof(folder.path), TMP_FOLDER_PREFIX "%u", uid);
    return folder;
}

/* Anyone may have made a name in /tmp. */
static int open_private(const struct control_folder *folder, uid_t uid)
{
    AUTO_CLOSE int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat found;

    if (fd < 0 || fstat(fd, &found) < 0)
        return last_error();
    return found.st_uid == uid && !(found.st_mode & 077) ? take_fd(&fd) : -EPERM;
}

static int make_private(const struct control_folder *folder)
{
    if (mkdir(folder->path, 0700) < 0 && errno != EEXIST)
        return last_error();
    return open_private(folder, geteuid());
}

int control_open_directory(void)
{
    AUTO_CLOSE int directory = file_open_private_directory(AT_FDCWD, RUN_DIRECTORY);

    if (directory < 0)
        return directory;
    return fchmod(directory, 0755) < 0 ? last_error() : take_fd(&directory);
}

int control_folder_open(struct control_folder *folder, struct error *error)
{
    int fd = geteuid() == 0 ? control_open_directory() : -EACCES;

    *folder = (struct control_folder){RUN_DIRECTORY};
    if (fd < 0) {
        *folder = in_session(geteuid());
        fd = make_private(folder);
    }
    if (fd < 0) {
        *folder = in_tmp(geteuid());
        fd = make_private(folder);
    }
    return fd < 0 ? error_system(error, fd, "%s must be a folder that is yours alone", folder->path)
                  : fd;
}

size_t control_folders_list(struct control_folder folders[CONTROL_FOLDERS_MAX])
{
    const char *behind_sudo = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    uint64_t number;
    const uid_t uid =
        behind_sudo && text_to_number(behind_sudo, UINT32_MAX, &number) ? (uid_t)number : geteuid();
    const struct control_folder private[] = {in_session(uid), in_tmp(uid)};
    size_t count = 0;

    folders[count++] = (struct control_folder){RUN_DIRECTORY};
    for (size_t i = 0; i < COUNT_OF(private); i++) {
        AUTO_CLOSE int fd = open_private(&private[i], uid);

        if (fd >= 0)
            folders[count++] = private[i];
    }
    return count;
}

void control_folder_reserve(uid_t uid)
{
    mkdir(in_tmp(uid).path, 0700);
}
