#include "net/netns.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/macros.h"

enum {
    PATH_SIZE = 40,
    ID_MAP_LIMIT = 16384,
};

static const char *path_of(pid_t pid, char path[PATH_SIZE])
{
    if (pid == 0)
        return "/proc/self/ns/net";
    snprintf(path, PATH_SIZE, "/proc/%d/ns/net", pid);
    return path;
}

int netns_inode_of(pid_t pid, ino_t *inode)
{
    char path[PATH_SIZE];
    struct stat file;

    if (stat(path_of(pid, path), &file) < 0)
        return last_error();
    *inode = file.st_ino;
    return 0;
}

int netns_open(pid_t pid, ino_t *inode)
{
    char path[PATH_SIZE];
    AUTO_CLOSE int fd = open(path_of(pid, path), O_RDONLY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return last_error();
    *inode = file.st_ino;
    return take_fd(&fd);
}

int netns_call(int netns, int (*function)(void *context), void *context)
{
    ino_t inode;
    AUTO_CLOSE int home = netns < 0 ? -1 : netns_open(0, &inode);

    if (netns >= 0 && (home < 0 || setns(netns, CLONE_NEWNET) < 0))
        return last_error();

    const int result = function(context);

    /* To go on in a workload's namespace would be worse than to die, which fails closed. */
    if (netns >= 0 && setns(home, CLONE_NEWNET) < 0)
        abort();
    return result;
}

static int make_socket(void *context)
{
    const int *arguments = context;
    const int fd = socket(arguments[0], arguments[1], arguments[2]);

    return fd < 0 ? last_error() : fd;
}

int netns_socket(int netns, int family, int type, int protocol)
{
    return netns_call(netns, make_socket, (int[]){family, type | SOCK_CLOEXEC, protocol});
}

uint32_t netns_owner(int netns)
{
    AUTO_CLOSE int owner = ioctl(netns, NS_GET_USERNS);
    struct stat file;

    return owner >= 0 && fstat(owner, &file) == 0 ? (uint32_t)file.st_ino : 0;
}

int netns_cookie(int netns, uint64_t *cookie)
{
    AUTO_CLOSE int fd = netns_socket(netns, AF_UNIX, SOCK_DGRAM, 0);

    if (fd < 0)
        return fd;
    if (getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &(socklen_t){sizeof(*cookie)}) < 0)
        return last_error();
    return 0;
}

int namespace_join(int namespace)
{
    AUTO_CLOSE int owner = ioctl(namespace, NS_GET_USERNS);

    /* EINVAL: we are there already. */
    if (owner < 0 || (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
        setns(namespace, 0) < 0)
        return last_error();
    return 0;
}

/* Anyone may read a process's map, though not always see its namespace. */
static bool has_other_ids(pid_t pid)
{
    CLEANUP(bytes_release) struct bytes ours = {0};
    CLEANUP(bytes_release) struct bytes theirs = {0};
    char path[PATH_SIZE];

    snprintf(path, sizeof(path), "/proc/%d/uid_map", pid);
    return file_read(AT_FDCWD, path, ID_MAP_LIMIT, &theirs) == 0 &&
           file_read(AT_FDCWD, "/proc/self/uid_map", ID_MAP_LIMIT, &ours) == 0 &&
           strcmp(ours.data, theirs.data) != 0;
}

bool namespace_holds(int user_namespace, pid_t pid)
{
    struct stat wanted;
    char path[PATH_SIZE];

    snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);

    AUTO_CLOSE int at = open(path, O_RDONLY | O_CLOEXEC);
    if (at < 0 || fstat(user_namespace, &wanted) < 0)
        return has_other_ids(pid); /* it may have executed a file that we cannot read */
    for (struct stat file; fstat(at, &file) == 0;) {
        AUTO_CLOSE int below = at;

        at = ioctl(below, NS_GET_PARENT);
        if (file.st_ino == wanted.st_ino)
            return true;
    }
    return false;
}

uint32_t namespace_inode(pid_t pid, const char *kind)
{
    char path[64];
    struct stat file;

    if (pid == 0)
        snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
    else
        snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
    return stat(path, &file) == 0 ? (uint32_t)file.st_ino : 0;
}
