/*
 * Keeps outsiders from a TCP listener on the host's loopback, where a user can set no firewall and
 * no filter. The kernel drops what lacks the signature of RFC 2385, and only peergate has the key.
 */
#pragma once

#include <stdint.h>

struct signing_key {
    uint8_t bytes[16];
};

/* For either end, ahead of listen() or connect(). */
int signing_require(int fd, int family, const struct signing_key *key);
