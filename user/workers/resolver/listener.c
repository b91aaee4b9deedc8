#include "workers/resolver/listener.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>
#include <sys/queue.h>

#include "util/macros.h"
#include "workers/runtime/contention.h"

enum {
    MAX_CONNECTIONS = 64,
    MAX_PIPELINED = 16,
    MAX_UNSENT = 16 * 1024,
    IDLE_SECONDS = 10,
    LENGTH_SIZE = 2,
};

struct connection {
    TAILQ_ENTRY(connection) link;
    struct listener *listener;
    struct bufferevent *stream; /* NULL once closed, while requests still point here */
    int listening;
    union socket_address peer;
    size_t unanswered;
    bool ended; /* the client will send no more */
};

struct listener {
    struct event_base *loop;
    struct channel_fds sockets;
    struct event *events[CHANNEL_MAX_FDS];
    TAILQ_HEAD(, connection) connections; /* the one that was quiet longest comes first */
    size_t connection_count;
    struct udp_batch *batch; /* while one is being answered */
    request_handler *handler;
    void *context;
};

static struct contention contention; /* among all listeners of this process */

static void dispatch(const struct listener *listener, struct request *request, const uint8_t *data,
                     size_t size)
{
    struct inquiry inquiry;

    request->listener = listener;
    request->received = clock_now();
    if (request->connection && inquiry_parse(data, size, &inquiry))
        listener->handler(listener->context, &(struct request){.inquiry = &inquiry,
                                                               .listener = listener,
                                                               .connection = request->connection});
    else if (!query_parse(data, size, &request->query))
        request_drop(request);
    else if (request->query.fault != DNS_NOERROR)
        request_reply(request, &(struct dns_reply){.rcode = request->query.fault});
    else
        listener->handler(listener->context, request);
}

static void on_datagrams(int fd, short what, void *context)
{
    struct listener *listener = context;
    const bool is_shared = contention_note(&contention, listener->context, clock_now());
    struct udp_batch batch;

    (void)what;
    udp_batch_receive(&batch, fd, is_shared ? UDP_SHARED_BATCH_SIZE : UDP_BATCH_SIZE);
    listener->batch = &batch;
    for (size_t i = 0; i < batch.in.count; i++) {
        struct request request = {.socket = fd, .route = batch.in.routes[i]};

        dispatch(listener, &request, batch.queries[i], batch.in.messages[i].msg_len);
    }
    listener->batch = NULL;
    udp_batch_send(&batch);
}

static void connection_close(struct connection *connection)
{
    TAILQ_REMOVE(&connection->listener->connections, connection, link);
    connection->listener->connection_count--;
    bufferevent_free(take_pointer(&connection->stream));
    if (connection->unanswered == 0)
        free(connection);
}

/* Runs when bytes came in or went out, and after each reply. */
static void on_stream(struct bufferevent *stream, void *context)
{
    struct connection *connection = context;
    struct listener *listener = connection->listener;
    struct evbuffer *input = bufferevent_get_input(stream);
    const struct evbuffer *output = bufferevent_get_output(stream);
    uint8_t head[LENGTH_SIZE];

    TAILQ_REMOVE(&listener->connections, connection, link);
    TAILQ_INSERT_TAIL(&listener->connections, connection, link);

    while (connection->unanswered < MAX_PIPELINED && evbuffer_get_length(output) < MAX_UNSENT &&
           evbuffer_copyout(input, head, sizeof(head)) == sizeof(head)) {
        const size_t size = (size_t)head[0] << 8 | head[1];
        const uint8_t *data = evbuffer_pullup(input, (ssize_t)(LENGTH_SIZE + size));

        if (size > DNS_QUERY_LIMIT) {
            connection_close(connection);
            return;
        }
        if (!data)
            break;
        connection->unanswered++;
        dispatch(listener,
                 &(struct request){.connection = connection,
                                   .socket = connection->listening,
                                   .route.peer = connection->peer},
                 data + LENGTH_SIZE, size);
        evbuffer_drain(input, LENGTH_SIZE + size);
    }

    const bool busy = connection->unanswered > 0 || evbuffer_get_length(output) > 0;
    if (connection->ended && !busy)
        connection_close(connection);
    else if (connection->ended || evbuffer_get_length(input) > LENGTH_SIZE + DNS_QUERY_LIMIT)
        bufferevent_disable(stream, EV_READ);
    else
        bufferevent_enable(stream, EV_READ);
}

static void on_stream_event(struct bufferevent *stream, short what, void *context)
{
    struct connection *connection = context;

    if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
        connection->ended = true;
        on_stream(stream, connection);
    } else {
        connection_close(connection);
    }
}

static void on_connection(int fd, short what, void *context)
{
    const struct timeval idle = {.tv_sec = IDLE_SECONDS};
    struct listener *listener = context;
    AUTO_FREE struct connection *connection = calloc(1, sizeof(*connection));
    struct bufferevent *stream = connection ? loop_accept(listener->loop, fd) : NULL;

    (void)what;
    if (!stream)
        return;
    if (listener->connection_count == MAX_CONNECTIONS)
        connection_close(TAILQ_FIRST(&listener->connections));

    *connection = (struct connection){.listener = listener, .stream = stream, .listening = fd};
    getpeername(bufferevent_getfd(stream), &connection->peer.any,
                &(socklen_t){sizeof(connection->peer)});
    TAILQ_INSERT_TAIL(&listener->connections, connection, link);
    listener->connection_count++;
    bufferevent_setcb(stream, on_stream, on_stream, on_stream_event, take_pointer(&connection));
    bufferevent_set_timeouts(stream, &idle, &idle);
    bufferevent_enable(stream, EV_READ);
}

struct query_key request_key(const struct request *request)
{
    struct query_key key = {
        .source = {.port = sockaddr_port(&request->route.peer),
                   .protocol = request->connection ? TRANSPORT_TCP : TRANSPORT_UDP},
        .query_id = request->connection ? 0 : request->query.id};
    struct address source = {0};

    sockaddr_address(&request->route.peer.any, &source);
    memcpy(&key.source.address, source.bytes, sizeof(source.bytes));
    getsockopt(request->socket, SOL_SOCKET, SO_COOKIE, &key.listener_cookie,
               &(socklen_t){sizeof(key.listener_cookie)});
    return key;
}

void request_drop(const struct request *request)
{
    struct connection *connection = request->connection;

    if (!connection)
        return;
    connection->unanswered--;
    if (connection->stream)
        bufferevent_trigger(connection->stream, EV_READ,
                            BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
    else if (connection->unanswered == 0)
        free(connection);
}

void request_reply(const struct request *request, const struct dns_reply *reply)
{
    uint8_t out[LENGTH_SIZE + DNS_MESSAGE_LIMIT];
    const struct connection *connection = request->connection;
    const size_t size = reply_write(&request->query, reply, out + LENGTH_SIZE,
                                    connection ? DNS_MESSAGE_LIMIT : request->query.udp_limit);

    out[0] = (uint8_t)(size >> 8);
    out[1] = (uint8_t)size;
    if (connection && connection->stream)
        bufferevent_write(connection->stream, out, LENGTH_SIZE + size);
    if (!connection)
        udp_batch_reply(request->listener->batch, request->socket, &request->route,
                        out + LENGTH_SIZE, size);
    request_drop(request);
}

void request_answer(const struct request *inquiry, const char *json, size_t size)
{
    struct bufferevent *stream = inquiry->connection->stream;
    const uint16_t length = htons((uint16_t)(DNS_HEADER_SIZE + size));

    if (stream && size <= INQUIRY_ANSWER_LIMIT) {
        bufferevent_write(stream, &length, sizeof(length));
        bufferevent_write(stream, inquiry_answer_header, DNS_HEADER_SIZE);
        bufferevent_write(stream, json, size);
    }
    request_drop(inquiry);
}

struct listener *listener_new(struct event_base *loop, struct channel_fds *sockets,
                              request_handler *handler, void *context)
{
    struct listener *listener = calloc(1, sizeof(*listener));

    if (!listener)
        return NULL;
    *listener = (struct listener){
        .loop = loop, .sockets = *sockets, .handler = handler, .context = context};
    TAILQ_INIT(&listener->connections);
    sockets->count = 0;
    return listener;
}

int listener_start(struct listener *listener)
{
    for (size_t i = 0; i < listener->sockets.count; i++) {
        const int fd = listener->sockets.items[i];
        int type = 0;

        if (listener->events[i])
            continue;
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
        listener->events[i] = loop_on_readable(
            listener->loop, fd, type == SOCK_STREAM ? on_connection : on_datagrams, listener);
        if (!listener->events[i])
            return -ENOMEM;
    }
    return 0;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    for (struct connection *at = TAILQ_FIRST(&listener->connections), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        connection_close(at);
    }
    for (size_t i = 0; i < listener->sockets.count; i++)
        loop_cancel(&listener->events[i]);
    channel_fds_release(&listener->sockets);
    free(listener);
}
