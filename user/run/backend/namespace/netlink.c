#include "run/backend/namespace/netlink.h"

#include <string.h>

#include "util/macros.h"

static size_t size_of(const struct netlink_batch *batch)
{
    return batch->last ? (size_t)((char *)mnl_nlmsg_get_payload_tail(batch->last) - batch->bytes)
                       : 0;
}

struct nlmsghdr *netlink_add(struct netlink_batch *batch, uint16_t type, uint16_t flags,
                             const void *body, size_t size)
{
    struct nlmsghdr *request = mnl_nlmsg_put_header(batch->bytes + size_of(batch));

    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(request, size), body, size);
    return batch->last = request;
}

/* The kernel has done the work when send() returns, and answers only what failed. */
int netlink_send(int socket, const struct netlink_batch *batch)
{
    struct {
        struct nlmsghdr header;
        int status;
    } answer;
    int status = send(socket, batch->bytes, size_of(batch), 0) < 0 ? last_error() : 0;

    while (recv(socket, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer))
        if (status == 0 && answer.header.nlmsg_type == NLMSG_ERROR)
            status = answer.status;
    return status;
}

int netlink_send_once(int protocol, const struct netlink_batch *batch)
{
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);

    return fd < 0 ? last_error() : netlink_send(fd, batch);
}
