#include "workers/gateway/relay/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "util/loop.h"
#include "util/macros.h"
#include "workers/gateway/relay/datagrams.h"
#include "workers/gateway/relay/streams.h"

struct relay {
    struct relay_ctx ctx;
    struct relay_streams streams;
    struct relay_datagrams datagrams;
    struct {
        int fd;
        enum relay_role role;
        struct event *event; /* unless it is NULL, the socket is ours to close */
    } sources[MAX_RELAY_SOCKETS];
    size_t source_count;
};

int relay_open_pipe(struct gateway_ctx *gateway)
{
    if (pipe2(gateway->pipe, O_NONBLOCK | O_CLOEXEC) < 0)
        return last_error();
    fcntl(gateway->pipe[0], F_SETPIPE_SZ, RELAY_CHUNK); /* a smaller one is only slower */
    return 0;
}

struct relay *relay_new(struct attachment_ctx *attachment, struct session_list *sessions)
{
    const struct gateway_ctx *gateway = attachment->gateway;
    struct relay *relay = calloc(1, sizeof(*relay));

    if (!relay)
        return NULL;
    relay->ctx.attachment = attachment;
    relay->ctx.loop = gateway->worker->loop;
    relay->ctx.rules = (struct relay_rules){.cgroup_id = attachment->cgroup_id,
                                            .own = &gateway->worker->own,
                                            .peers = gateway->approved_peers,
                                            .names = gateway->approved_names};
    memset(relay->ctx.packets, -1, sizeof(relay->ctx.packets));
    relay->streams = (struct relay_streams){.ctx = &relay->ctx, .sessions = sessions};
    relay_datagrams_init(&relay->datagrams, &relay->ctx);
    if (relay_take_policy(relay) < 0)
        relay_free(take_pointer(&relay));
    return relay;
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    relay_streams_release(&relay->streams);
    relay_datagrams_release(&relay->datagrams);
    relay_rules_release(&relay->ctx.rules);
    for (size_t i = 0; i < relay->source_count; i++) {
        if (relay->sources[i].event) {
            event_free(relay->sources[i].event);
            close(relay->sources[i].fd);
        }
    }
    for (size_t i = 0; i < COUNT_OF(relay->ctx.packets); i++) {
        release_fd(&relay->ctx.packets[i][0]);
        release_fd(&relay->ctx.packets[i][1]);
    }
    free(relay);
}

static void on_syns(int fd, short what, void *relay)
{
    (void)what;
    relay_streams_read_syns(&((struct relay *)relay)->streams, fd);
}

static void on_datagrams(int fd, short what, void *relay)
{
    (void)what;
    relay_datagrams_read(&((struct relay *)relay)->datagrams, fd);
}

static void on_stream(void *relay, const struct accepted *accepted)
{
    relay_streams_accept(&((struct relay *)relay)->streams, accepted, RELAY_STREAMS);
}

static void on_host_door(void *relay, const struct accepted *accepted)
{
    relay_streams_accept(&((struct relay *)relay)->streams, accepted, RELAY_HOST_DOOR);
}

/* A client that has a port there is known to be the workload. */
static void start_proxy(const struct relay *relay, const struct accepted *accepted, uint16_t port)
{
    struct attachment_ctx *attachment = relay->ctx.attachment;
    const struct orig_dst orig_dst = {.peer.port = port, .group_mask = GROUP_ALL};

    session_start(relay->streams.sessions, attachment, accepted->listener_set, accepted->fd,
                  &orig_dst, attachment->cgroup_id, 0, true);
}

static void on_anyone_at_proxy(void *relay, const struct accepted *accepted)
{
    start_proxy(relay, accepted, 0);
}

static void on_workload_at_proxy(void *relay, const struct accepted *accepted)
{
    start_proxy(relay, accepted, RELAY_PORT);
}

static int take_sender(int senders[2], int *fd)
{
    int family = 0;

    if (getsockopt(*fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)}) < 0)
        return last_error();
    release_fd(&senders[family == AF_INET]);
    senders[family == AF_INET] = take_fd(fd);
    return 0;
}

int relay_add_socket(struct relay *relay, uint64_t id, enum relay_role role,
                     struct channel_fds *socket)
{
    static accept_handler *const acceptors[RELAY_PACKETS + 1] = {
        [RELAY_PROXY] = on_anyone_at_proxy,
        [RELAY_OWN_PROXY] = on_workload_at_proxy,
        [RELAY_HOST_DOOR] = on_host_door,
        [RELAY_STREAMS] = on_stream,
    };

    if (socket->count != 1 || relay->source_count == MAX_RELAY_SOCKETS)
        return -EINVAL;
    if (role == RELAY_PACKETS || role == RELAY_LOOPBACK_PACKETS)
        return take_sender(relay->ctx.packets[role == RELAY_LOOPBACK_PACKETS], &socket->items[0]);

    const size_t index = relay->source_count++;
    relay->sources[index].fd = socket->items[0];
    relay->sources[index].role = role;
    if (acceptors[role])
        return gw_listeners_add(&relay->ctx.attachment->listeners, id, socket, -1, acceptors[role],
                                relay);
    relay->sources[index].event = loop_on_readable(
        relay->ctx.loop, socket->items[0], role == RELAY_SYNS ? on_syns : on_datagrams, relay);
    if (!relay->sources[index].event)
        return -ENOMEM;
    socket->count = 0;
    return 0;
}

int relay_take_policy(struct relay *relay)
{
    return relay_rules_set(&relay->ctx.rules, relay->ctx.attachment->gw_policy->policy);
}

void relay_review(struct relay *relay, const struct policy *candidate)
{
    relay_streams_review(&relay->streams, candidate);
    relay_datagrams_review(&relay->datagrams, candidate);
}

void relay_tick(struct relay *relay, uint64_t now)
{
    relay_streams_tick(&relay->streams, now);
    relay_datagrams_tick(&relay->datagrams, now);
}

bool relay_is_drained(const struct relay *relay)
{
    for (size_t i = 0; i < relay->source_count; i++)
        if (relay->sources[i].role != RELAY_PROXY &&
            poll(&(struct pollfd){.fd = relay->sources[i].fd, .events = POLLIN}, 1, 0) > 0)
            return false;
    return !relay_streams_are_uploading(&relay->streams);
}
