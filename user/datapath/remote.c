#include "datapath/remote.h"

#include <pthread.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/un.h>

#include "util/array.h"
#include "util/text.h"

enum {
    TIMEOUT_SECONDS = 30
};

/* A request and its replies belong together. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* After a timeout, a late reply must not pass for that to the next request. */
static int receive(int connection, struct remote_reply *reply, int *fd)
{
    struct remote_envelope envelope;
    const int status = remote_receive(connection, reply, sizeof(*reply), &envelope);

    if (fd)
        *fd = take_fd(&envelope.fd);
    release_fd(&envelope.fd);
    if (status == 0)
        return reply->status;
    shutdown(connection, SHUT_RDWR);
    reply->text[0] = '\0';
    return status == -EAGAIN ? -ETIMEDOUT : status;
}

static int exchange(int connection, const struct remote_request *request, int fd,
                    struct remote_reply *reply, int *received)
{
    reply->text[0] = '\0';
    pthread_mutex_lock(&turn);

    int status = remote_send(connection, request, sizeof(*request), fd);
    if (status == 0)
        status = receive(connection, reply, received);
    pthread_mutex_unlock(&turn);
    return status;
}

int remote_ask(int connection, const struct remote_request *request, int fd,
               struct remote_reply *reply)
{
    return exchange(connection, request, fd, reply ? reply : &(struct remote_reply){0}, NULL);
}

static int explain(int status, const char text[REMOTE_TEXT_SIZE], struct error *error)
{
    if (text[0] == '\0')
        return error_system(error, status, "`peergate serve` does not answer");
    return error_set(error, status, "`peergate serve` refuses: %.*s", REMOTE_TEXT_SIZE, text);
}

static int ask_as_self(int connection, enum remote_kind kind, struct error *error)
{
    AUTO_CLOSE int self = pidfd_open(getpid(), 0);
    struct remote_reply reply;

    if (self < 0)
        return error_system(error, last_error(), "cannot open a pidfd");

    const int status = remote_ask(connection, &(struct remote_request){.kind = kind}, self, &reply);
    return status < 0 ? explain(status, reply.text, error) : 0;
}

static int read_greeting(int connection, struct error *error)
{
    struct remote_greeting greeting;
    struct remote_envelope envelope;
    const int status = remote_receive(connection, &greeting, sizeof(greeting), &envelope);

    release_fd(&envelope.fd);
    if (status < 0)
        return explain(status, (char[REMOTE_TEXT_SIZE]){""}, error);
    if (greeting.version != REMOTE_VERSION || greeting.layout_version != LAYOUT_VERSION)
        return error_set(error, -EPROTO, "`peergate serve` is of another release; restart it");
    return greeting.status < 0 ? explain(greeting.status, greeting.text, error) : 0;
}

int remote_connect(struct error *error)
{
    const struct sockaddr_un address = {AF_UNIX, REMOTE_SOCKET_PATH};
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(connection, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? error_set(error, -ECONNREFUSED,
                               "no daemon serves users; install the package, or start "
                               "peergate-serve.socket")
                   : error_system(error, last_error(), "cannot connect to " REMOTE_SOCKET_PATH);

    int status = read_greeting(connection, error);
    if (status == 0)
        status = ask_as_self(connection, REMOTE_HELLO, error);
    return status < 0 ? status : take_fd(&connection);
}

void remote_disconnect(int *connection)
{
    pthread_mutex_lock(&turn);
    if (*connection >= 0 && shutdown(*connection, SHUT_WR) == 0)
        receive(*connection, &(struct remote_reply){0}, NULL);
    pthread_mutex_unlock(&turn);
    release_fd(connection);
}

int remote_create(int connection, struct cgroup *cgroup, struct error *error)
{
    struct remote_reply reply;
    char parent[PATH_MAX];
    int status =
        remote_ask(connection, &(struct remote_request){.kind = REMOTE_CREATE}, -1, &reply);

    if (status < 0)
        return explain(status, reply.text, error);
    status = cgroup_path_of(0, parent, error);
    if (status < 0)
        return status;

    AUTO_FREE char *path =
        text_format("%s/" REMOTE_CGROUP_NAME, parent, geteuid(), reply.cgroup.slot);
    status = cgroup_open(path ? path : "", cgroup, error);
    if (status == 0 && cgroup->id != reply.cgroup.id)
        return error_set(error, -ESTALE, "%s is not the cgroup that was made for this run", path);
    return status;
}

int remote_enter(int connection, struct error *error)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_system(error, last_error(), "cannot give up set-uid programs");
    return ask_as_self(connection, REMOTE_ENTER, error);
}

int remote_open_map(int connection, enum remote_map index, bool is_read_only)
{
    const struct remote_request request = {.kind = REMOTE_MAP, .map = {index, is_read_only}};
    AUTO_CLOSE int map = -1;
    const int status = exchange(connection, &request, -1, &(struct remote_reply){0}, &map);

    return status < 0 ? status : map < 0 ? -EBADF : take_fd(&map);
}

int remote_each_connection(int connection, enum connection_kinds kinds,
                           void (*visit)(const struct connection *connection, void *context),
                           void *context)
{
    const struct remote_request request = {.kind = REMOTE_LIST, .kinds = kinds};
    CLEANUP(array_release) struct array list = {0};
    struct remote_reply reply;
    bool is_whole = true;

    pthread_mutex_lock(&turn);
    int status = remote_send(connection, &request, sizeof(request), -1);
    while (status >= 0 && (status = receive(connection, &reply, NULL)) > 0)
        is_whole &= array_append(&list, &reply.socket, sizeof(reply.socket)) == 0;
    pthread_mutex_unlock(&turn);

    /* Only now, since a visitor may ask to end one. */
    struct remote_socket *sockets = list.items;
    for (size_t i = 0; i < list.count; i++) {
        sockets[i].connection.state = sockets[i].has_state ? &sockets[i].state : NULL;
        visit(&sockets[i].connection, context);
    }
    return is_whole ? status : -ENOMEM;
}
