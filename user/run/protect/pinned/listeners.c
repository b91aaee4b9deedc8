#include "run/protect/pinned/listeners.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>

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

/* The kernel's own choice, for a SYN that comes in on that interface. */
static enum listener_owner ask(int diag, const struct address *address, uint16_t port,
                               uint32_t interface)
{
    const bool is_ipv4 = address_is_ipv4(address);
    const size_t skipped = is_ipv4 ? IPV4_OFFSET_BITS / 8 : 0;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } query = {{.nlmsg_len = sizeof(query),
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_family = is_ipv4 ? AF_INET : AF_INET6,
                .sdiag_protocol = IPPROTO_TCP,
                .id = {.idiag_sport = htons(port),
                       .idiag_if = interface,
                       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr header;
        union {
            struct nlmsgerr failure;
            struct inet_diag_msg found;
        };
    } reply = {0};

    memcpy(query.body.id.idiag_src, address->bytes + skipped, sizeof(address->bytes) - skipped);
    if (send(diag, &query, sizeof(query), 0) < 0 ||
        recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return OWNER_OUTSIDER;
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return reply.failure.error == -ENOENT ? OWNER_NOBODY : OWNER_OUTSIDER;

    const uint32_t *halves = reply.found.id.idiag_cookie;
    const uint64_t cookie = (uint64_t)halves[1] << 32 | halves[0];
    return set_has(&cookies, &cookie, sizeof(cookie)) ? OWNER_WORKLOAD : OWNER_OUTSIDER;
}

/*
 * The workload's are tied to loopback, so the first question finds only others. One that shares the
 * port would get the connection as soon as the workload closed its own.
 */
enum listener_owner listeners_find_owner(const struct address *address, uint16_t port)
{
    AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    return ask(diag, address, port, 0) == OWNER_NOBODY ? ask(diag, address, port, LOOPBACK_INDEX)
                                                       : OWNER_OUTSIDER;
}
