#include "workers/gateway/upstream/pool.h"

#include "workers/gateway/base/bounds.h"
#include "workers/gateway/upstream/dial.h"
#include "workers/gateway/upstream/origin_h1.h"
#include "workers/gateway/upstream/origin_h2.h"

struct origin *origin_pool_dial(struct origin_pool *pool, enum origin_purpose purpose,
                                const struct target *route, struct decision *failure)
{
    if (pool->connection->attachment->origin_count >= MAX_ORIGINS) {
        *failure = decision_deny(REASON_QUOTA_EXCEEDED);
        return NULL;
    }

    struct origin *origin = origin_new(pool->connection, purpose, route);
    if (!origin) {
        *failure = decision_error(REASON_INTERNAL_ERROR);
        return NULL;
    }
    LIST_INSERT_HEAD(&pool->origins, origin, link);
    dial_begin(origin);
    return origin;
}

static void remove_origin(struct origin *origin)
{
    LIST_REMOVE(origin, link);
    origin_free(origin);
}

static void remove_all_but(struct origin_pool *pool, const struct origin *kept)
{
    for (struct origin *at = LIST_FIRST(&pool->origins), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at != kept)
            remove_origin(at);
    }
}

void origin_pool_clear(struct origin_pool *pool)
{
    remove_all_but(pool, NULL);
}

void origin_pool_keep_for_tunnel(struct origin_pool *pool, struct exchange *exchange)
{
    struct origin *origin = origin_of(exchange);

    remove_all_but(pool, origin);
    origin->state = ORIGIN_TUNNEL;
    origin->exchange = NULL;
    exchange->forwarder = NULL;
}

static bool leads_to(const struct origin *origin, const struct exchange *exchange)
{
    const struct target *route = exchange_route(exchange);

    return origin->route && route ? target_equal(origin->route, route) : origin->route == route;
}

static bool can_carry(const struct origin *origin, const struct exchange *exchange)
{
    if (!leads_to(origin, exchange))
        return false;
    if (origin->state == ORIGIN_HTTP1)
        return origin_h1_can_carry(origin, exchange);
    return origin->state == ORIGIN_HTTP2 && origin_h2_can_carry(origin, exchange);
}

static bool assign(struct origin_pool *pool, struct exchange *exchange)
{
    struct origin *origin = LIST_FIRST(&pool->origins);

    while (origin && !can_carry(origin, exchange))
        origin = LIST_NEXT(origin, link);
    if (!origin)
        return false;
    origin_attach(origin, exchange);
    pool->has_relayed = exchange->response.is_verbatim;
    if (origin->state == ORIGIN_HTTP1)
        origin_h1_begin(origin, exchange);
    return true;
}

static bool needs_another(const struct origin_pool *pool, size_t waiting)
{
    const struct origin *origin;
    size_t opening = 0;
    size_t count = 0;

    LIST_FOREACH(origin, &pool->origins, link) {
        opening += origin->state == ORIGIN_OPENING;
        count++;
    }
    return opening < waiting && count < MAX_POOL_ORIGINS;
}

static void dial_for(struct origin_pool *pool, struct exchange *exchange)
{
    const enum origin_purpose purpose =
        exchange_upgrade(exchange) ? ORIGIN_FOR_UPGRADE : ORIGIN_FOR_REQUESTS;
    struct decision failure;

    if (!origin_pool_dial(pool, purpose, exchange_route(exchange), &failure))
        exchange_refuse(exchange, failure);
}

/* Until upstream has said which version it speaks, one connection may turn out to be enough. */
static bool dispatch(struct origin_pool *pool, struct exchange_list *exchanges)
{
    struct exchange *exchange;
    size_t waiting = 0;
    bool moved = false;

    TAILQ_FOREACH(exchange, exchanges, link) {
        if (!exchange_is_waiting(exchange))
            continue;
        if (assign(pool, exchange)) {
            moved = true;
        } else if (needs_another(pool, pool->has_http1 ? ++waiting : 1)) {
            moved = true;
            dial_for(pool, exchange);
        }
    }
    return moved;
}

static void remove_ended(struct origin *origin, struct exchange_list *exchanges)
{
    const enum retry retry = origin->served > 0 ? RETRY_IF_HARMLESS : RETRY_NEVER;
    struct exchange *exchange;

    /* One that hangs up before it was asked anything would be dialled again without end. */
    if (origin->state == ORIGIN_CLOSED && origin->served + origin->serving == 0)
        origin_fail(origin, origin_stream_failure(origin, decision_error(REASON_UPSTREAM_FAILED)));
    TAILQ_FOREACH(exchange, exchanges, link) {
        if (origin_of(exchange) == origin)
            origin_end_exchange(
                exchange, origin_h2_has_passed_over(origin, exchange) ? RETRY_ELSEWHERE : retry);
        else if (origin->state == ORIGIN_FAILED && exchange_is_waiting(exchange) &&
                 leads_to(origin, exchange))
            exchange_refuse_response(exchange, origin_failure(origin));
    }
    remove_origin(origin);
}

bool origin_pool_step(struct origin_pool *pool, struct exchange_list *exchanges)
{
    bool moved = dispatch(pool, exchanges);

    for (struct origin *at = LIST_FIRST(&pool->origins), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at->state == ORIGIN_OPENING)
            moved |= dial_step(at);
        else if (at->state == ORIGIN_HTTP1)
            moved |= origin_h1_step(at);
        else if (at->state == ORIGIN_HTTP2)
            moved |= origin_h2_step(at, exchanges);

        pool->has_http1 |= at->state == ORIGIN_HTTP1;
        if (origin_has_ended(at)) {
            remove_ended(at, exchanges);
            moved = true;
        }
    }
    return moved;
}

/* An unused origin takes more memory than its client's connection, and can be dialled again. */
static uint64_t idle_timeout(const struct attachment_ctx *attachment)
{
    return attachment->origin_count > ORIGINS_KEPT ? SURPLUS_IDLE_TIMEOUT_NS
                                                   : ORIGIN_IDLE_TIMEOUT_NS;
}

static bool is_overdue(const struct origin *origin)
{
    const uint64_t now = origin->connection->now;

    if (connection_sets_own_pace(origin->connection) && !origin->connection->stream->has_ended)
        return false;
    if (origin->stream->stalled_since && now > origin->stream->stalled_since + READER_TIMEOUT_NS)
        return true;
    return origin->state != ORIGIN_TUNNEL && origin->serving == 0 &&
           now > origin->since + idle_timeout(origin->connection->attachment);
}

bool origin_pool_tick(struct origin_pool *pool)
{
    struct origin *origin;
    bool changed = false;

    LIST_FOREACH(origin, &pool->origins, link) {
        if (origin->state != ORIGIN_OPENING && !origin_has_ended(origin))
            changed |= stream_tick(origin->stream);
        if (origin->state == ORIGIN_OPENING) {
            changed |= dial_check_deadline(origin);
        } else if (!origin_has_ended(origin) && is_overdue(origin)) {
            origin->state = ORIGIN_CLOSED;
            changed = true;
        }
    }
    return changed;
}

void origin_pool_watch(struct origin_pool *pool)
{
    struct origin *origin;

    LIST_FOREACH(origin, &pool->origins, link)
        if (origin->stream)
            stream_watch(origin->stream);
}

size_t origin_pool_buffered(const struct origin_pool *pool)
{
    const struct origin *origin;
    size_t total = 0;

    LIST_FOREACH(origin, &pool->origins, link)
        if (origin->stream)
            total += evbuffer_get_length(origin->stream->input) +
                     evbuffer_get_length(origin->stream->output);
    return total;
}

void origin_pool_rest(const struct origin_pool *pool)
{
    struct origin *origin;

    LIST_FOREACH(origin, &pool->origins, link)
        if (origin->stream)
            stream_rest(origin->stream);
}
