/* Who listens on a TCP port of this network namespace. It takes no rights, and sends nothing there.
 */
#pragma once

#include "proto/inet/address.h"

enum {
    LOOPBACK_INDEX = 1 /* in every network namespace */
};

/* The kernel's own choice for a SYN that comes in on that interface, or -ENOENT if it has none. */
int listener_find(const struct address *address, uint16_t port, uint32_t interface,
                  uint64_t *cookie);
