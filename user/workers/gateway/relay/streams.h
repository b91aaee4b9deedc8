/*
 * The relay's TCP. A SYN waits while it is judged and its peer is dialled, and is then passed to
 * the listener or answered with a reset. So connect() fails where it would have without us, and a
 * client goes on to its next address.
 */
#pragma once

#include "datapath/relayed/sockets.h"
#include "workers/gateway/relay/context.h"
#include "workers/gateway/session/session.h"

/* Set the first two, and leave the rest zero. */
struct relay_streams {
    struct relay_ctx *ctx;
    struct session_list *sessions; /* for those that need the gateway */
    struct table waiting;          /* by their ends, until they are accepted */
    LIST_HEAD(, relay_stream) all;
    size_t count;
};

void relay_streams_read_syns(struct relay_streams *streams, int socket);
void relay_streams_accept(struct relay_streams *streams, const struct accepted *accepted,
                          enum relay_role role);

/* Call this every second. */
void relay_streams_tick(struct relay_streams *streams, uint64_t now);

/* Ends those that may not stay, or with a candidate only reports them. */
void relay_streams_review(struct relay_streams *streams, const struct policy *candidate);

bool relay_streams_are_uploading(const struct relay_streams *streams);
void relay_streams_release(struct relay_streams *streams);
