#include "run/protect/pinned/held.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/file.h"
#include "util/macros.h"
#include "util/text.h"

#define SOCKET_LINK "socket:["

enum {
    SWEEP_INTERVAL = 128 /* in sockets */
};

static struct array sockets;
static size_t next_sweep = SWEEP_INTERVAL;

static struct held_socket *at(size_t index)
{
    return (struct held_socket *)sockets.items + index;
}

/* The newest is the likeliest. */
static struct held_socket *find(ino_t inode)
{
    for (size_t i = sockets.count; i-- > 0;)
        if (at(i)->inode == inode)
            return at(i);
    return NULL;
}

static void drop(struct held_socket *socket)
{
    close(socket->fd);
    *socket = *at(--sockets.count);
}

void held_add(int fd, int family)
{
    struct stat file;

    if (sockets.count >= next_sweep)
        held_sweep();
    if (fstat(fd, &file) < 0 ||
        array_append(&sockets, &(struct held_socket){fd, family, file.st_ino, true},
                     sizeof(struct held_socket)) < 0)
        close(fd);
}

const struct held_socket *held_find(ino_t inode)
{
    return find(inode);
}

void held_drop(ino_t inode)
{
    struct held_socket *socket = find(inode);

    if (socket)
        drop(socket);
}

/* Landlock keeps us from the descriptors of any process but the workload's. */
static void mark_sockets_of(int proc, const char *process)
{
    AUTO_FREE char *path = text_format("%s/fd", process);
    AUTO_CLOSEDIR DIR *descriptors = path ? file_list(proc, path) : NULL;

    for (const struct dirent *entry; descriptors && (entry = file_next(descriptors));) {
        char target[32] = "";

        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) < 0 &&
            errno == EACCES)
            return;

        struct held_socket *socket = text_starts_with(target, SOCKET_LINK)
                                         ? find(strtoull(target + strlen(SOCKET_LINK), NULL, 10))
                                         : NULL;
        if (socket)
            socket->is_in_use = true;
    }
}

void held_sweep(void)
{
    AUTO_CLOSEDIR DIR *processes = file_list(AT_FDCWD, "/proc");

    for (size_t i = 0; i < sockets.count; i++)
        at(i)->is_in_use = !processes;
    for (const struct dirent *entry; processes && (entry = file_next(processes));) {
        uint64_t pid;

        if (text_to_number(entry->d_name, INT32_MAX, &pid) && (pid_t)pid != getpid())
            mark_sockets_of(dirfd(processes), entry->d_name);
    }
    for (size_t i = sockets.count; i-- > 0;)
        if (!at(i)->is_in_use)
            drop(at(i));
    next_sweep = 2 * sockets.count + SWEEP_INTERVAL;
}

void held_keep_only(int fd)
{
    for (size_t i = sockets.count; i-- > 0;)
        if (at(i)->fd != fd)
            drop(at(i));
}
