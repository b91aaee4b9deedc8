#include "engine/connections/conn_walk.h"

#include "engine/netns/scan.h"

void conn_walk_prepare(struct conn_walk *walk)
{
    for (struct attachment *at = NULL; (at = engine_next(walk->engine, at));) {
        if (walk->covers(walk, at)) {
            scan_now(at);
            cgroup_index_add(&walk->members, at);
        }
    }
}

struct attachment *conn_walk_owner(const struct conn_walk *walk,
                                   const struct connection *connection)
{
    struct attachment *owner = cgroup_index_find(&walk->members, connection->cgroup_id);

    /* A socket outlives the cgroup that it was made in, and keeps that cgroup's hooks. */
    for (size_t i = 0; !owner && connection->state && i < MAX_NESTED_ATTACHMENTS; i++)
        owner = engine_find(walk->engine, connection->state->grants[i].cgroup_id);
    return owner;
}

static void note_listener(const struct connection *connection, void *context)
{
    struct conn_walk *walk = context;

    for (const struct attachment *at = conn_walk_owner(walk, connection); at; at = at->outer)
        conn_recheck_note_listener(&walk->recheck, at, connection->local_port);
}

static void walk_namespace(struct conn_walk *walk, int netns)
{
    const struct datapath_maps *maps = engine_maps(walk->engine);
    AUTO_CLOSE int list = connections_open(netns);
    AUTO_CLOSE int diag = connections_open(netns);

    walk->diag = diag;
    if (connections_each(list, maps, CONNECTIONS_LISTENING, note_listener, walk) == 0)
        connections_each(list, maps, CONNECTIONS_CONNECTED, walk->visit, walk);
    set_release(&walk->recheck.served);
}

void conn_walk_run(struct conn_walk *walk)
{
    CLEANUP(set_release) struct set namespaces = {0};

    for (const struct attachment *at = NULL; (at = engine_next(walk->engine, at));) {
        const struct netns_listeners *served;

        LIST_FOREACH(served, &at->namespaces, link)
            if (walk->covers(walk, at) &&
                set_add(&namespaces, &served->cookie, sizeof(served->cookie)) != 0)
                walk_namespace(walk, served->netns);
    }
    cgroup_index_release(&walk->members);
    socket_owners_release(&walk->recheck.owners);
}

void conn_walk_describe(const struct connection *connection, const struct decision *decision,
                        struct audit_event *event)
{
    event->cause.reason = decision->reason;
    event->cause.has_address = true;
    event->cause.address = connection->peer;
    event->cause.port = connection->service.port;
    event->cause.protocol = connection->service.protocol;
    event->rule = decision->rule;
}
