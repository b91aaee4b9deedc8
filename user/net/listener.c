#include "net/listener.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>

#include "util/macros.h"

int listener_find(const struct address *address, uint16_t port, uint32_t interface,
                  uint64_t *cookie)
{
    AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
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
        return last_error();
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return reply.failure.error < 0 ? reply.failure.error : -EPROTO;
    *cookie = (uint64_t)reply.found.id.idiag_cookie[1] << 32 | reply.found.id.idiag_cookie[0];
    return 0;
}
