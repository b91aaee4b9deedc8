/* Joins two TCP sockets, and passes on their bytes, their ends and their resets. */
#pragma once

#include "workers/gateway/relay/hello_check.h"

enum bridge_side {
    SIDE_CLIENT,
    SIDE_UPSTREAM,
};

struct bridge_end {
    struct bridge *bridge;
    int fd;
    struct event *readable;
    struct event *writable;
    uint8_t *unsent; /* what it had no room for. Meanwhile the other is not read */
    size_t unsent_size;
    size_t sent;
    bool has_ended; /* all that it sent was read */
    bool is_broken; /* by a reset or a timeout, which the other gets after the last bytes */
};

/* Its owner sets the first four, and leaves the rest zero. */
struct bridge {
    struct relay_ctx *ctx;
    struct passage *passage;
    struct hello_check check;
    void (*on_over)(struct bridge *bridge); /* is to release it */

    struct bridge_end ends[2];
    uint64_t broken_since; /* or since when it has not moved, if that is later */
    bool is_kept_alive;
};

/* Takes both sockets, also if it fails. `upstream` may still be connecting. */
int bridge_open(struct bridge *bridge, int client, int upstream);

/* Unless both have ended in order, both get a reset. */
void bridge_release(struct bridge *bridge);

/* Call this every second. It may call `on_over`. */
void bridge_tick(struct bridge *bridge, uint64_t now);

/* Has the client sent what upstream's socket has not taken yet? */
bool bridge_is_uploading(const struct bridge *bridge);

/* So that closing it sends a reset. */
void socket_set_abortive(int fd, bool is_abortive);
