/* Tells the workload's TCP listeners from the others on the host's loopback. */
#pragma once

#include "proto/inet/address.h"

enum listener_owner {
    OWNER_NOBODY,
    OWNER_WORKLOAD,
    OWNER_OUTSIDER,
};

/* Before the socket listens. */
int listeners_add_own(int fd);

/* Who would get a connection? An outsider, if any of them could, or if that cannot be told. */
enum listener_owner listeners_find_owner(const struct address *address, uint16_t port);
