#include "run/protect/pinned/listeners.h"

#include <sys/socket.h>

#include "net/listener.h"
#include "run/protect/pinned/pinning.h"
#include "util/set.h"

enum {
    MAX_LISTENERS = 1000000 /* that one run has ever had */
};

static struct set cookies;

int listeners_add_own(int fd)
{
    uint64_t cookie;

    if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)}) < 0)
        return last_error();
    if (cookies.table.count >= MAX_LISTENERS)
        return -ENOBUFS;
    return set_add(&cookies, &cookie, sizeof(cookie)) < 0 ? -ENOMEM : 0;
}

static enum listener_owner ask(const struct address *address, uint16_t port, uint32_t interface)
{
    uint64_t cookie;
    const int status = listener_find(address, port, interface, &cookie);

    if (status < 0)
        return status == -ENOENT ? OWNER_NOBODY : OWNER_OUTSIDER;
    return set_has(&cookies, &cookie, sizeof(cookie)) ? OWNER_WORKLOAD : OWNER_OUTSIDER;
}

/*
 * The workload's are tied to loopback, so the first question finds only others. One that shares the
 * port would get the connection as soon as the workload closed its own.
 */
enum listener_owner listeners_find_owner(const struct address *address, uint16_t port)
{
    return ask(address, port, 0) == OWNER_NOBODY ? ask(address, port, LOOPBACK_INDEX)
                                                 : OWNER_OUTSIDER;
}
