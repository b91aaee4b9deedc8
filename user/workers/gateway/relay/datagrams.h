/* The relay's UDP. Each pair of a client and a peer is a flow, with a socket of its own upstream.
 */
#pragma once

#include "workers/gateway/relay/context.h"

struct relay_datagrams {
    struct relay_ctx *ctx;
    struct table flows;                  /* by their ends */
    TAILQ_HEAD(, relay_flow) by_silence; /* the one that was silent longest comes first */
};

void relay_datagrams_init(struct relay_datagrams *datagrams, struct relay_ctx *ctx);
void relay_datagrams_read(struct relay_datagrams *datagrams, int listener);

/* Call this every second. */
void relay_datagrams_tick(struct relay_datagrams *datagrams, uint64_t now);

/* Ends the flows that may not stay, or with a candidate only reports them. */
void relay_datagrams_review(struct relay_datagrams *datagrams, const struct policy *candidate);

void relay_datagrams_release(struct relay_datagrams *datagrams);
