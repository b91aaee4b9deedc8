/*
 * The sockets of the relayed datapath, which needs no BPF, no cgroup and no root. Its owner sees to
 * it that a workload can reach these and nothing else. The gateway judges what arrives on them, and
 * carries it on from the engine's own network namespace.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/inet/address.h"

enum {
    RELAY_PORT = 1, /* of the transparent listeners */
    MAX_RELAY_SOCKETS = 64,
    /* Marks of packets. None crosses a link, and a workload can set none. */
    RELAY_SENT_MARK = 1,     /* of what RELAY_PACKETS sends */
    RELAY_FOR_HOST_MARK = 2, /* of what is for the host's loopback, and not the workload's */
};

enum relay_role {
    RELAY_DNS,       /* UDP or TCP. Over TCP it also serves `why` and `request` */
    RELAY_PROXY,     /* the forward proxy, in any mode. It wants the token of everyone */
    RELAY_OWN_PROXY, /* the same where only the workload can connect, so the token may be missing */
    RELAY_HOST_DOOR, /* TCP on all of loopback, for the workload alone; see relay_door_address() */
    RELAY_STREAMS,   /* TCP. Each connection is for the address and port that it was made to */
    RELAY_DATAGRAMS, /* UDP, likewise */
    RELAY_SYNS,      /* raw: shows each SYN, which RELAY_STREAMS drops until it is sent again */
    RELAY_PACKETS,   /* raw: sends that SYN, or a reset, a datagram or an ICMP error */
    RELAY_LOOPBACK_PACKETS, /* the same, for the workload's loopback */
};

/* It may be sent to another process as it is, with its descriptors beside it. Begin with zeros. */
struct relay_sockets {
    size_t count;
    int fds[MAX_RELAY_SOCKETS];
    enum relay_role roles[MAX_RELAY_SOCKETS];
};

/*
 * Adds the sockets that stand for the whole network: DNS on port 53 of any address, and the four
 * roles from RELAY_STREAMS on, for IPv4 and, if the kernel has it, IPv6. The caller has
 * CAP_NET_ADMIN and CAP_NET_RAW in a network namespace
 *  - that is the next hop of the workload's, over a link with an MTU of 65535;
 *  - in which loopback is up and every address is local, but for the workload's;
 *  - whose prerouting hook hands TCP and UDP for any port but 53 to RELAY_PORT by TPROXY, also what
 *    comes in on loopback, where rp_filter must be off;
 *  - and which answers no ping.
 * A connection is then accepted only once its peer has, and is refused if it is denied or fails.
 */
int relay_sockets_open_transparent(struct relay_sockets *sockets);

/*
 * The same in the workload's own namespace, for DNS on its loopback and for the host's servers.
 * There the hook hands over only what it gives RELAY_FOR_HOST_MARK, and the SYNs that we send.
 */
int relay_sockets_open_loopback(struct relay_sockets *sockets);

/*
 * Adds a listener in the caller's network namespace, for RELAY_DNS, a proxy or RELAY_STREAMS; for
 * RELAY_DNS one for each protocol. A `port` of 0 is set to a free one. RELAY_STREAMS on the
 * workload's loopback leads to the same address and port of the host, and refuses by a reset.
 */
int relay_sockets_listen(struct relay_sockets *sockets, enum relay_role role,
                         const struct address *address, uint16_t *port);

/* Takes a socket that does not block, and that listens already if it is TCP. */
int relay_sockets_add(struct relay_sockets *sockets, enum relay_role role, int fd);

/*
 * Where nothing can steer a connection, the address at which it meets RELAY_HOST_DOOR says which of
 * the host's ports it is for: 127.4.H.L stands for 127.0.0.1, and 127.6.H.L for ::1. Each of these
 * turns the one into the other, and returns false for any other address.
 */
bool relay_door_address(const struct address *peer, uint16_t port, struct address *door);
bool relay_door_peer(const struct address *door, struct address *peer, uint16_t *port);

void relay_sockets_release(struct relay_sockets *sockets);
