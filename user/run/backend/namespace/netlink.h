/* Requests that are put together one after another, and sent to the kernel at once. */
#pragma once

#include <libmnl/libmnl.h>
#include <stdint.h>

enum {
    NETLINK_BATCH_BYTES = 16384 /* twice the largest that we make */
};

/* Begin with zeros. */
struct netlink_batch {
    _Alignas(struct nlmsghdr) char bytes[NETLINK_BATCH_BYTES];
    struct nlmsghdr *last;
};

/* Starts the next request, with its fixed part. Attributes are then put on the result. */
struct nlmsghdr *netlink_add(struct netlink_batch *batch, uint16_t type, uint16_t flags,
                             const void *body, size_t size);

/* Returns the first request's failure, if there is one. */
int netlink_send(int socket, const struct netlink_batch *batch);

/* The same, on a socket that is made for it in the caller's network namespace. */
int netlink_send_once(int protocol, const struct netlink_batch *batch);
