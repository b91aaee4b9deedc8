#include "run/protect/pinned/dial.h"

#include <fcntl.h>

struct dialling {
    const struct caller *caller;
    int fd;
    const struct sockaddr *address;
    socklen_t size;
};

static int try_connect(const struct dialling *dialling)
{
    return connect(dialling->fd, dialling->address, dialling->size) < 0 ? last_error() : 0;
}

static int wait_in_child(const struct dialling *dialling)
{
    const pid_t child = fork();

    if (child != 0)
        return child < 0 ? last_error() : ANSWERED;
    held_keep_only(dialling->fd);

    const int result = try_connect(dialling);
    close(dialling->fd);
    caller_answer(dialling->caller, result);
    _exit(EXIT_SUCCESS);
}

static int dial(const void *context)
{
    const struct dialling *dialling = context;
    const int flags = fcntl(dialling->fd, F_GETFL);

    if (flags < 0 || fcntl(dialling->fd, F_SETFL, flags | O_NONBLOCK) < 0)
        return last_error();

    /* On loopback the handshake is over by the second call, unless the backlog is full. */
    int result = try_connect(dialling);
    if (result == -EINPROGRESS && (result = try_connect(dialling)) == -EALREADY)
        result = -EINPROGRESS;
    fcntl(dialling->fd, F_SETFL, flags);
    return (result == -EINPROGRESS || result == -EAGAIN) && !(flags & O_NONBLOCK)
               ? wait_in_child(dialling)
               : result;
}

int dial_for_caller(struct request *request, const struct held_socket *socket,
                    const struct sockaddr *address, socklen_t size)
{
    const struct dialling dialling = {&request->caller, socket->fd, address, size};
    const int result = rights_run(&request->rights, VENUE_HERE, dial, &dialling);

    if (result == 0 || result == -EINPROGRESS || result == ANSWERED)
        held_drop(socket->inode);
    return result;
}
