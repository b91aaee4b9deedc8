/* The upstream connections that serve one connection of a workload, and no other. It owns them. */
#pragma once

#include "workers/gateway/upstream/origin.h"

/* Set the first, and leave the rest zero. */
struct origin_pool {
    struct connection *connection;
    LIST_HEAD(, origin) origins;
    bool has_relayed; /* a response as it came, so the client counts on upstream's own end */
    bool has_http1;   /* so that each exchange needs a connection of its own */
};

/* Dials another. `route` may be NULL. If it cannot begin to, `failure` says why. */
struct origin *origin_pool_dial(struct origin_pool *pool, enum origin_purpose purpose,
                                const struct target *route, struct decision *failure);

/* Finds connections for the exchanges that wait, and moves all on. Returns whether any moved. */
bool origin_pool_step(struct origin_pool *pool, struct exchange_list *exchanges);

/* Ends what is overdue. Returns whether anything was. */
bool origin_pool_tick(struct origin_pool *pool);

/* After a 101: leaves only the connection of that exchange, as a tunnel. */
void origin_pool_keep_for_tunnel(struct origin_pool *pool, struct exchange *exchange);

/* The exchanges must have gone before. */
void origin_pool_clear(struct origin_pool *pool);

void origin_pool_rest(const struct origin_pool *pool);
void origin_pool_watch(struct origin_pool *pool);
size_t origin_pool_buffered(const struct origin_pool *pool);
