#include "workers/gateway/relay/streams.h"

#include <poll.h>
#include <string.h>

#include "util/loop.h"
#include "util/macros.h"
#include "workers/gateway/base/bounds.h"
#include "workers/gateway/relay/bridge.h"

enum stream_state {
    STREAM_DIALLING,
    STREAM_ADMITTED, /* its SYN was passed on */
    STREAM_BRIDGED,
};

struct relay_stream {
    struct table_node node;
    LIST_ENTRY(relay_stream) link;
    struct relay_streams *owner;
    enum stream_state state;
    struct passage passage;
    bool needs_gateway; /* which dials for itself */

    struct syn syn;
    uint64_t since; /* when its last SYN came, or was passed on */
    int upstream;
    struct event *dialled;

    struct bridge bridge;
};

static void stream_end(struct relay_stream *stream)
{
    if (stream->state == STREAM_BRIDGED)
        bridge_release(&stream->bridge);
    else
        table_remove(&stream->owner->waiting, &stream->node);
    loop_cancel(&stream->dialled);
    release_fd(&stream->upstream);
    stream->owner->count--;
    LIST_REMOVE(stream, link);
    free(stream);
}

static void on_over(struct bridge *bridge)
{
    stream_end(OWNER_OF(bridge, struct relay_stream, bridge));
}

static void send_reset(const struct relay_ctx *ctx, const struct ends *ends, const struct syn *syn)
{
    const struct packet_head reset = packet_reset(ends, syn);

    relay_send(ctx, &ends->client, &reset, NULL, 0);
}

static void refuse(struct relay_stream *stream)
{
    if (stream->state == STREAM_DIALLING)
        send_reset(stream->owner->ctx, &stream->passage.ends, &stream->syn);
    stream_end(stream);
}

static void admit_syn(struct relay_stream *stream)
{
    const struct ends *ends = &stream->passage.ends;
    const struct packet_head syn = packet_syn(ends, &stream->syn);

    stream->state = STREAM_ADMITTED;
    stream->since = clock_now();
    relay_send(stream->owner->ctx, &ends->peer, &syn, NULL, 0);
}

/* A peer may have accepted, spoken and reset by now. That is for the bridge to pass on. */
static bool was_connected(int fd)
{
    return recv(fd, &(char){0}, 1, MSG_PEEK) >= 0 || errno == EAGAIN;
}

static void on_dialled(int fd, short what, void *context)
{
    struct relay_stream *stream = context;

    (void)what;
    loop_cancel(&stream->dialled);
    if (was_connected(fd))
        admit_syn(stream);
    else
        refuse(stream);
}

/* A client says nothing when it gives up, so the one that was silent longest makes room. */
static bool make_room(struct relay_streams *streams)
{
    struct relay_stream *oldest = NULL;

    if (streams->count < MAX_RELAYED_STREAMS)
        return true;
    for (struct table_node *node = NULL; (node = table_next(&streams->waiting, node));)
        if (!oldest || ((struct relay_stream *)node)->since < oldest->since)
            oldest = (struct relay_stream *)node;
    if (oldest)
        refuse(oldest);
    return oldest != NULL;
}

/* Returns NULL unless it passes, and its peer is being dialled if that is for us to do. */
static struct relay_stream *stream_begin(struct relay_streams *streams, const struct ends *ends)
{
    struct passage passage = {.ends = *ends, .protocol = PROTOCOL_TCP};
    const struct relay_verdict verdict = passage_judge(streams->ctx, &passage);

    if (!verdict.passes)
        return NULL;
    if (!make_room(streams)) {
        passage_report_failure(streams->ctx, &passage, decision_deny(REASON_QUOTA_EXCEEDED));
        return NULL;
    }

    AUTO_CLOSE int upstream = verdict.needs_gateway ? -1 : passage_dial(streams->ctx, &passage);
    if (upstream < 0 && !verdict.needs_gateway)
        return NULL;

    AUTO_FREE struct relay_stream *stream = malloc(sizeof(*stream));
    if (stream)
        *stream = (struct relay_stream){
            .owner = streams,
            .passage = passage,
            .needs_gateway = verdict.needs_gateway,
            .since = clock_now(),
            .bridge = {.ctx = streams->ctx,
                       .passage = &stream->passage,
                       .check.stage = verdict.is_named ? STAGE_UNNAMED : STAGE_NONE,
                       .on_over = on_over}};
    if (!stream ||
        table_insert(&streams->waiting, &stream->node, &stream->passage.ends, sizeof(*ends)) < 0) {
        passage_report_failure(streams->ctx, &passage, decision_error(REASON_INTERNAL_ERROR));
        return NULL;
    }
    stream->upstream = take_fd(&upstream);
    LIST_INSERT_HEAD(&streams->all, stream, link);
    streams->count++;
    return take_pointer(&stream);
}

static struct relay_stream *find_waiting(const struct relay_streams *streams,
                                         const struct ends *ends)
{
    return (struct relay_stream *)table_find(&streams->waiting, ends, sizeof(*ends));
}

static void await_peer(struct relay_stream *stream)
{
    /* A peer on this host has answered by now. */
    if (poll(&(struct pollfd){.fd = stream->upstream, .events = POLLOUT}, 1, 0) > 0) {
        on_dialled(stream->upstream, EV_WRITE, stream);
        return;
    }
    stream->dialled =
        event_new(stream->owner->ctx->loop, stream->upstream, EV_WRITE, on_dialled, stream);
    if (!stream->dialled || event_add(stream->dialled, NULL) < 0)
        refuse(stream);
}

static void take_syn(struct relay_streams *streams, const struct ends *ends, const struct syn *syn)
{
    struct relay_stream *stream = find_waiting(streams, ends);

    if (stream && syn_sequence(&stream->syn) == syn_sequence(syn)) {
        stream->since = clock_now();
        if (stream->state == STREAM_ADMITTED)
            admit_syn(stream);
        return;
    }
    if (stream)
        stream_end(stream);

    stream = stream_begin(streams, ends);
    if (!stream) {
        send_reset(streams->ctx, ends, syn);
        return;
    }
    stream->syn = *syn;
    if (stream->needs_gateway)
        admit_syn(stream);
    else
        await_peer(stream);
}

/* Returns 1 with a SYN, 0 for anything else, or a negative errno. */
static int receive_syn(int socket, struct syn *syn, struct ends *ends)
{
    uint8_t data[2 * SYN_LIMIT]; /* an IPv4 header is no longer */
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    union socket_address client;
    struct msghdr message = {.msg_name = &client,
                             .msg_namelen = sizeof(client),
                             .msg_iov = &(struct iovec){data, sizeof(data)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    const ssize_t got = recvmsg(socket, &message, 0);

    if (got < 0)
        return last_error();
    if (client.any.sa_family == AF_INET)
        return syn_parse_ipv4(data, (size_t)got, syn, ends);
    if (!CMSG_FIRSTHDR(&message))
        return 0;
    ends->client = address_from_ipv6(client.ipv6.sin6_addr.s6_addr);
    ends->peer = address_from_ipv6(CMSG_DATA(CMSG_FIRSTHDR(&message)));
    return !address_is_ipv4(&ends->client) && !address_is_ipv4(&ends->peer) &&
           syn_parse(data, (size_t)got, syn, ends);
}

void relay_streams_read_syns(struct relay_streams *streams, int socket)
{
    struct ends ends = {0};
    struct syn syn;
    int status = 0;

    for (int i = 0; status >= 0 && i < RELAY_BATCH; i++)
        if ((status = receive_syn(socket, &syn, &ends)) > 0 && ends.peer_port != DNS_PORT)
            take_syn(streams, &ends, &syn);
}

static bool read_ends(const struct accepted *accepted, enum relay_role role, struct ends *ends)
{
    union socket_address local;
    struct address door;

    if (getsockname(accepted->fd, &local.any, &(socklen_t){sizeof(local)}) < 0)
        return false;
    ends->client_port = sockaddr_port(&accepted->client);
    ends->peer_port = sockaddr_port(&local);
    return sockaddr_address(&accepted->client.any, &ends->client) &&
           sockaddr_address(&local.any, role == RELAY_HOST_DOOR ? &door : &ends->peer) &&
           (role != RELAY_HOST_DOOR || relay_door_peer(&door, &ends->peer, &ends->peer_port));
}

static void hand_to_session(struct relay_stream *stream, const struct accepted *accepted)
{
    struct relay_streams *streams = stream->owner;
    struct attachment_ctx *attachment = streams->ctx->attachment;
    struct orig_dst orig_dst = {.peer = passage_peer(&stream->passage), .group_mask = GROUP_ALL};
    const struct address dialled = address_as_dialled(&stream->passage.ends.peer);

    memcpy(orig_dst.peer.address.bytes, dialled.bytes, sizeof(dialled.bytes)); /* NAT64 as it is */
    stream_end(stream);
    session_start(streams->sessions, attachment, accepted->listener_set, accepted->fd, &orig_dst,
                  attachment->cgroup_id, 0, false);
}

void relay_streams_accept(struct relay_streams *streams, const struct accepted *accepted,
                          enum relay_role role)
{
    struct relay_stream *stream = NULL;
    struct ends ends;

    /* A listener on the workload's loopback holds no SYN back. */
    if (read_ends(accepted, role, &ends) && !(stream = find_waiting(streams, &ends)))
        stream = stream_begin(streams, &ends);
    if (!stream) {
        socket_set_abortive(accepted->fd, true);
        close(accepted->fd);
    } else if (stream->needs_gateway) {
        hand_to_session(stream, accepted);
    } else {
        table_remove(&streams->waiting, &stream->node);
        loop_cancel(&stream->dialled);
        stream->state = STREAM_BRIDGED;
        if (bridge_open(&stream->bridge, accepted->fd, take_fd(&stream->upstream)) < 0)
            stream_end(stream);
    }
}

void relay_streams_tick(struct relay_streams *streams, uint64_t now)
{
    for (struct relay_stream *at = LIST_FIRST(&streams->all), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at->state == STREAM_BRIDGED)
            bridge_tick(&at->bridge, now);
        else if (at->state == STREAM_ADMITTED && now > at->since + HANDSHAKE_TIMEOUT_NS)
            stream_end(at);
    }
}

void relay_streams_review(struct relay_streams *streams, const struct policy *candidate)
{
    for (struct relay_stream *at = LIST_FIRST(&streams->all), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (!at->needs_gateway && !passage_may_stay(streams->ctx, &at->passage, candidate) &&
            !candidate)
            refuse(at);
    }
}

bool relay_streams_are_uploading(const struct relay_streams *streams)
{
    const struct relay_stream *stream;

    LIST_FOREACH(stream, &streams->all, link)
        if (stream->state == STREAM_BRIDGED && bridge_is_uploading(&stream->bridge))
            return true;
    return false;
}

void relay_streams_release(struct relay_streams *streams)
{
    for (struct relay_stream *at = LIST_FIRST(&streams->all), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        stream_end(at);
    }
    table_release(&streams->waiting);
}
