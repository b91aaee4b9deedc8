#include "workers/resolver/holds.h"

#include "datapath/held_queries.h"
#include "util/macros.h"

/* Less than the five seconds after which clients give up. */
#define LONGEST_HOLD (4 * NS_PER_SECOND)

enum {
    MAX_HOLDS = 256
};

struct hold {
    LIST_ENTRY(hold) link;
    struct held_query key;
    uint64_t deadline;
    struct request request;
};

static void end_hold(struct holds *holds, struct hold *hold)
{
    LIST_REMOVE(hold, link);
    free(hold);
    if (--holds->count == 0)
        loop_cancel(&holds->timer);
}

static void on_timer(int fd, short what, void *context)
{
    struct holds *holds = context;
    const uint64_t now = clock_now();

    (void)fd, (void)what;
    for (struct hold *hold = LIST_FIRST(&holds->waiting), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        if (now < hold->deadline && held_query_exists(holds->map, &hold->key))
            continue;
        held_query_release(holds->map, &hold->key);
        holds->handler(holds->context, &hold->request);
        end_hold(holds, hold);
    }
}

static bool begin_hold(struct holds *holds, const struct request *request)
{
    struct held_query key = {.source_port = sockaddr_port(&request->route.peer)};

    if (holds->count == MAX_HOLDS ||
        getsockopt(request->socket, SOL_SOCKET, SO_COOKIE, &key.listener_cookie,
                   &(socklen_t){sizeof(key.listener_cookie)}) < 0 ||
        !held_query_exists(holds->map, &key))
        return false;

    AUTO_FREE struct hold *hold = malloc(sizeof(*hold));
    if (hold && !holds->timer)
        holds->timer = loop_every(holds->loop, NS_PER_MS, on_timer, holds);
    if (!hold || !holds->timer)
        return false;
    *hold = (struct hold){.key = key, .deadline = clock_now() + LONGEST_HOLD, .request = *request};
    LIST_INSERT_HEAD(&holds->waiting, hold, link);
    holds->count++;
    return take_pointer(&hold) != NULL;
}

void holds_pass(struct holds *holds, const struct request *request)
{
    if (request->connection || !begin_hold(holds, request))
        holds->handler(holds->context, request);
}

void holds_drop(struct holds *holds, const struct listener *listener)
{
    for (struct hold *hold = LIST_FIRST(&holds->waiting), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        if (hold->request.listener == listener)
            end_hold(holds, hold);
    }
}
