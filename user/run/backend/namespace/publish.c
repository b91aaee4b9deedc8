#include "run/backend/namespace/publish.h"

#include <event2/buffer.h>
#include <netinet/tcp.h>

#include "net/sockaddr.h"
#include "run/backend/namespace/steering.h"
#include "run/options.h"
#include "util/loop.h"
#include "workers/sandbox/confine.h"

enum {
    MAX_CONNECTIONS = 512,
    BUFFER_BYTES = 128 * 1024, /* for each direction of each */
    BACKLOG = 1024,
};

struct listeners {
    int fds[2 * MAX_PUBLISHED_PORTS];
    size_t count;
};

struct publisher {
    struct event_base *loop;
    size_t connection_count;
    bool is_stopping;
};

struct connection {
    struct publisher *publisher;
    struct bufferevent *sides[2]; /* the caller's, and the server's */
    bool has_ended[2];            /* no more comes from that side */
    bool is_connected;
    struct address addresses[2]; /* of the server, in the order to try */
    size_t tries;
    uint16_t port;
};

static void connection_free(struct connection *connection)
{
    struct publisher *publisher = connection->publisher;

    for (size_t i = 0; i < COUNT_OF(connection->sides); i++)
        if (connection->sides[i])
            bufferevent_free(connection->sides[i]);
    free(connection);
    if (--publisher->connection_count == 0 && publisher->is_stopping)
        event_base_loopbreak(publisher->loop);
}

/* Returns true once all from that side has been passed on, with its end. */
static bool pass_on(struct connection *connection, size_t from)
{
    struct bufferevent *to = connection->sides[!from];
    struct evbuffer *waiting = bufferevent_get_output(to);

    if (evbuffer_get_length(waiting) == 0)
        bufferevent_read_buffer(connection->sides[from], waiting);
    if (!connection->has_ended[from] || evbuffer_get_length(waiting) > 0)
        return false;
    shutdown(bufferevent_getfd(to), SHUT_WR);
    return true;
}

static void on_progress(struct bufferevent *side, void *context)
{
    struct connection *connection = context;
    const bool is_asked = pass_on(connection, 0);
    const bool is_answered = pass_on(connection, 1);

    (void)side;
    if (is_answered && (is_asked || connection->publisher->is_stopping))
        connection_free(connection);
}

static void on_change(struct bufferevent *side, short what, void *context);

static void watch_side(struct connection *connection, struct bufferevent *side)
{
    setsockopt(bufferevent_getfd(side), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_setcb(side, on_progress, on_progress, on_change, connection);
    bufferevent_setwatermark(side, EV_READ, 0, BUFFER_BYTES);
    bufferevent_enable(side, EV_READ);
}

/* A server for `localhost` often listens on only one of its two addresses. */
static void call_server(struct connection *connection)
{
    struct bufferevent **server = &connection->sides[1];

    while (connection->tries < COUNT_OF(connection->addresses)) {
        union socket_address address;
        const socklen_t size =
            sockaddr_make(&connection->addresses[connection->tries++], connection->port, &address);

        if (*server)
            bufferevent_free(*server);
        *server = bufferevent_socket_new(connection->publisher->loop, -1,
                                         BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
        if (!*server)
            break;
        bufferevent_setcb(*server, NULL, NULL, on_change, connection);
        if (bufferevent_socket_connect(*server, &address.any, (int)size) == 0)
            return;
    }
    connection_free(connection);
}

static void on_change(struct bufferevent *side, short what, void *context)
{
    struct connection *connection = context;
    const size_t index = side == connection->sides[1];

    if (what & BEV_EVENT_CONNECTED) {
        connection->is_connected = true;
        watch_side(connection, connection->sides[0]);
        watch_side(connection, connection->sides[1]);
    } else if (!connection->is_connected) {
        call_server(connection);
    } else if (what & BEV_EVENT_READING) {
        connection->has_ended[index] = true;
        on_progress(side, connection);
    } else {
        connection_free(connection);
    }
}

static void on_caller(int listener, short what, void *context)
{
    struct publisher *publisher = context;
    struct bufferevent *caller = loop_accept(publisher->loop, listener);
    struct connection *connection = caller && publisher->connection_count < MAX_CONNECTIONS
                                        ? calloc(1, sizeof(*connection))
                                        : NULL;
    union socket_address called = {0};

    (void)what;
    if (!connection) {
        if (caller)
            bufferevent_free(caller);
        return;
    }
    getsockname(listener, &called.any, &(socklen_t){sizeof(called)});

    const bool is_ipv6 = called.any.sa_family == AF_INET6;
    *connection = (struct connection){
        .publisher = publisher,
        .sides = {caller},
        .addresses = {localhost_addresses[is_ipv6], localhost_addresses[!is_ipv6]},
        .port = sockaddr_port(&called)};
    publisher->connection_count++;
    call_server(connection);
}

static void on_stop(int line, short what, void *context)
{
    struct publisher *publisher = context;

    (void)line, (void)what;
    publisher->is_stopping = true;
    if (publisher->connection_count == 0)
        event_base_loopbreak(publisher->loop);
}

static int serve(const void *context, int line)
{
    const struct listeners *listeners = context;
    struct publisher publisher = {.loop = event_base_new()};
    bool is_ready = publisher.loop &&
                    event_base_once(publisher.loop, line, EV_READ, on_stop, &publisher, NULL) == 0;
    struct error error;

    for (size_t i = 0; is_ready && i < listeners->count; i++)
        is_ready = loop_on_readable(publisher.loop, listeners->fds[i], on_caller, &publisher);

    const int status = is_ready ? worker_confine(ROLE_ROOTLESS, &error)
                                : error_system(&error, -ENOMEM, "cannot publish a port");
    return status < 0 ? error_print(&error, status) : event_base_dispatch(publisher.loop);
}

static int add_listener(struct listeners *listeners, const struct address *address, uint16_t port)
{
    union socket_address local;
    const socklen_t size = sockaddr_make(address, port, &local);
    AUTO_CLOSE int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, size) < 0 || listen(fd, BACKLOG) < 0)
        return last_error();
    listeners->fds[listeners->count++] = take_fd(&fd);
    return 0;
}

static int open_port(struct listeners *listeners, const struct network *network, uint16_t port,
                     struct error *error)
{
    int status = add_listener(listeners, &localhost_addresses[0], port);

    if (status == 0) {
        status = add_listener(listeners, &localhost_addresses[1], port);
        if (status == -EAFNOSUPPORT || status == -EADDRNOTAVAIL)
            status = 0; /* the host has no IPv6 */
    }
    /* Or while no server is there, a connection would come back out to us. */
    if (status == 0)
        status = steering_leave_port(network->netfilter, port);
    return status < 0 ? error_system(error, status, "cannot publish port %u", port) : 0;
}

static void listeners_release(struct listeners *listeners)
{
    while (listeners->count > 0)
        close(listeners->fds[--listeners->count]);
}

int publish_start(const struct array *ports, const struct network *network, struct helper *helper,
                  struct error *error)
{
    CLEANUP(listeners_release) struct listeners listeners = {0};
    const uint16_t *numbers = ports->items;
    int status = 0;

    for (size_t i = 0; status == 0 && i < ports->count; i++)
        status = open_port(&listeners, network, numbers[i], error);
    if (status < 0 || ports->count == 0)
        return status;
    return helper_start(&(struct helper_plan){.name = "peergate-ports",
                                              .namespace = network->workloads_namespace,
                                              .kept = listeners.fds,
                                              .kept_count = listeners.count,
                                              .work = serve,
                                              .context = &listeners},
                        helper, error);
}
