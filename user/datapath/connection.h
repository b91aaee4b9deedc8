/* A socket, as the kernel lists it. */
#pragma once

#include <linux/inet_diag.h>

#include "bpf/layout.h"
#include "proto/inet/target.h"

struct connection {
    struct inet_diag_sockid id;
    uint8_t family;
    uint32_t inode;
    uint64_t cookie;
    uint64_t cgroup_id; /* in which it was made */
    uint16_t local_port;
    struct address peer; /* the real one, if it passes a gateway */
    struct service service;
    const struct socket_state *state; /* NULL if no hook has seen it; the kernel omits UDP's */
};

enum connection_kinds {
    CONNECTIONS_LISTENING,
    CONNECTIONS_CONNECTED,
    CONNECTIONS_ALL,
};
