#include "run/protect/pinned/making.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "run/protect/pinned/held.h"

enum {
    TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

struct kind {
    int family;
    int type;
    int protocol;
};

static bool is_datagram(const struct kind *kind)
{
    return kind->type == SOCK_DGRAM || kind->type == SOCK_RAW;
}

/* With the error on which a library goes on without it. */
static int check_kind(const struct kind *kind)
{
    if (kind->family == AF_UNIX)
        return 0;
    /* Through these a process without capabilities reaches only the kernel. */
    if (kind->family == AF_NETLINK)
        return kind->protocol == NETLINK_ROUTE || kind->protocol == NETLINK_SOCK_DIAG ||
                       kind->protocol == NETLINK_KOBJECT_UEVENT
                   ? 0
                   : -EPROTONOSUPPORT;
    if (kind->family != AF_INET && kind->family != AF_INET6)
        return -EPERM;
    if (kind->type == SOCK_STREAM)
        return kind->protocol == 0 || kind->protocol == IPPROTO_TCP ? 0 : -EPROTONOSUPPORT;
    return kind->type == SOCK_DGRAM && (kind->protocol == 0 || kind->protocol == IPPROTO_UDP)
               ? 0
               : -EPERM;
}

static int refuse_all_input(int fd)
{
    const struct sock_fprog program = {1, (struct sock_filter[]){BPF_STMT(BPF_RET | BPF_K, 0)}};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0 ||
                   setsockopt(fd, SOL_SOCKET, SO_LOCK_FILTER, &(int){1}, sizeof(int)) < 0
               ? last_error()
               : 0;
}

static int restrain(int fd, const struct kind *kind)
{
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &(int){LOOPBACK_INDEX}, sizeof(int)) < 0)
        return last_error();
    if (kind->type == SOCK_STREAM)
        return 0;
    /* That takes effect in spite of its error. */
    return shutdown(fd, SHUT_WR) < 0 && errno != ENOTCONN ? last_error() : refuse_all_input(fd);
}

int serve_pinned_socket(struct request *request)
{
    const struct call *call = &request->call;
    const struct kind kind = {(int)call->flags, (int)call->mode & ~TYPE_FLAGS, (int)call->number};
    const int type = kind.family == AF_UNIX && is_datagram(&kind) ? SOCK_SEQPACKET : kind.type;
    int status = check_kind(&kind);

    if (status < 0)
        return status;

    AUTO_CLOSE int fd =
        socket(kind.family, type | ((int)call->mode & TYPE_FLAGS) | SOCK_CLOEXEC, kind.protocol);
    if (fd < 0)
        return last_error();
    if (kind.family == AF_INET || kind.family == AF_INET6)
        status = restrain(fd, &kind);
    if (status == 0)
        status = caller_add_fd(&request->caller, fd, call->mode & SOCK_CLOEXEC);
    if (status >= 0 && (kind.family == AF_NETLINK || !is_datagram(&kind)))
        held_add(take_fd(&fd), kind.family);
    return status;
}

int serve_pinned_socketpair(struct request *request)
{
    const struct call *call = &request->call;
    int numbers[2] = {-1, -1};
    int ends[2];

    /* A bad address must fail before the caller has descriptors that it cannot know of. */
    int status = caller_write(&request->caller, call->data, numbers, sizeof(numbers));
    if (status < 0)
        return status;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | ((int)call->mode & TYPE_FLAGS), 0, ends) < 0)
        return last_error();
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (status >= 0)
            status = numbers[i] =
                caller_add_fd(&request->caller, ends[i], call->mode & SOCK_CLOEXEC);
        close(ends[i]);
    }
    return status < 0 ? status
                      : caller_write(&request->caller, call->data, numbers, sizeof(numbers));
}
