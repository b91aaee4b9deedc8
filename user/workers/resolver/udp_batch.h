/* The datagrams that wait on one socket and the replies to them, in one system call each way. */
#pragma once

#include "net/sockaddr.h"
#include "proto/dns/query.h"

enum {
    UDP_BATCH_SIZE = 32,
    UDP_SHARED_BATCH_SIZE = 2, /* while other attachments ask too */
};

/* Who asked, and which address if the socket has several. A reply is sent with the same. */
struct udp_route {
    union socket_address peer;
    socklen_t peer_size;
    size_t control_size;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

struct datagrams {
    struct mmsghdr messages[UDP_BATCH_SIZE];
    struct iovec parts[UDP_BATCH_SIZE];
    struct udp_route routes[UDP_BATCH_SIZE];
    size_t count;
};

struct udp_batch {
    int socket;
    struct datagrams in;
    struct datagrams out;
    uint8_t replies[UDP_BATCH_SIZE][DNS_EDNS_UDP_LIMIT];
    uint8_t queries[UDP_BATCH_SIZE][DNS_QUERY_LIMIT + 1];
};

void udp_batch_receive(struct udp_batch *batch, int socket, unsigned limit);

/* It is sent at once if it is not for this batch, which may be NULL. */
void udp_batch_reply(struct udp_batch *batch, int socket, const struct udp_route *route,
                     const uint8_t *reply, size_t size);
void udp_batch_send(struct udp_batch *batch);
