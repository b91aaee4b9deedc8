/*
 * A user namespace with two network namespaces: the workload's, and behind its only link ours,
 * where the relay's sockets take all that it sends. Ours lasts only as long as those sockets do.
 */
#pragma once

#include "datapath/relayed/sockets.h"
#include "util/error.h"

struct network {
    int user_namespace;
    int workloads_namespace;
    int netfilter; /* a netlink socket there, for steering.h */
    struct relay_sockets sockets;
    struct relay_sockets proxy; /* for the mode `proxy_only` */
    uint16_t proxy_port;
};

#define NETWORK_NONE                                                                               \
    {                                                                                              \
        .user_namespace = -1, .workloads_namespace = -1, .netfilter = -1                           \
    }

/* The error says what this host lacks. The caller stays in the namespaces that it has. */
int network_make(struct network *network, struct error *error);

void network_release(struct network *network);
