#include "workers/sandbox/broker.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "datapath/cgroup_firewall.h"
#include "datapath/orig_dst.h"
#include "workers/ipc/channel.h"

/* It comes with one descriptor, a namespace, a cgroup, the map or a listener. */
struct request {
    enum {
        REQUEST_SOCKET,
        REQUEST_FIREWALL,
        REQUEST_KEEP_PASSAGES,
        REQUEST_PASSAGE,
    } kind;
    int family;
    int type;
    uint64_t top_id;
    uint64_t id;
    union socket_address peer;
};

struct reply {
    int64_t status;
    struct orig_dst orig_dst;
    uint32_t actor;
    uint64_t cgroup_id;
};

static int make_socket(const struct request *request, int netns, int home, struct channel_fds *made)
{
    const int type = request->type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);

    /* The filter checks the family. */
    if ((type == SOCK_STREAM || type == SOCK_DGRAM) && setns(netns, CLONE_NEWNET) == 0) {
        made->items[0] = socket(request->family, request->type, 0);
        made->count = made->items[0] >= 0;
    }
    /* Staying would keep the namespace alive. */
    if (setns(home, CLONE_NEWNET) < 0)
        _exit(EXIT_FAILURE);
    return made->count == 1 ? 0 : -ENETUNREACH;
}

static int open_own_cgroup(void)
{
    char path[PATH_MAX];

    return cgroup_path_of(0, path, &(struct error){""}) < 0
               ? -1
               : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static _Noreturn void serve(int channel, enum worker_role role)
{
    struct error error;

    dup2(channel, STDIN_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    prctl(PR_SET_NAME, "peergate-netns");

    const int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    const int own_cgroup = role == ROLE_DIALER ? open_own_cgroup() : -1;
    if (home < 0 || worker_confine(role, &error) < 0)
        _exit(EXIT_FAILURE);

    for (int passages = -1;;) {
        CLEANUP(channel_fds_release) struct channel_fds given = {0};
        CLEANUP(channel_fds_release) struct channel_fds made = {0};
        struct request request;
        struct reply reply;

        memset(&reply, 0, sizeof(reply));
        if (channel_receive(STDIN_FILENO, &request, sizeof(request), &given) < 0)
            _exit(EXIT_SUCCESS);
        if (given.count != 1)
            reply.status = -EBADF;
        else if (request.kind == REQUEST_SOCKET)
            reply.status = make_socket(&request, given.items[0], home, &made);
        else if (request.kind == REQUEST_FIREWALL)
            reply.status =
                cgroup_firewall_check(&(struct cgroup){given.items[0], request.top_id, ""},
                                      request.id, own_cgroup, &request.peer);
        else if (request.kind == REQUEST_PASSAGE)
            reply.status = orig_dst_take(passages, given.items[0], &request.peer, &reply.orig_dst,
                                         &reply.cgroup_id, &reply.actor);
        else if (passages < 0)
            passages = take_fd(&given.items[0]);
        if (channel_send(STDIN_FILENO, &reply, sizeof(reply), &made) < 0)
            _exit(EXIT_FAILURE);
    }
}

int broker_start(enum worker_role role)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return last_error();

    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    const pid_t child = fork();
    if (child == 0)
        serve(theirs, role);
    return child < 0 ? last_error() : take_fd(&ours);
}

static int ask(int broker, const struct request *request, int fd, struct reply *reply,
               struct channel_fds *made)
{
    int status = channel_send(broker, request, sizeof(*request), &(struct channel_fds){{fd}, 1});

    if (status == 0)
        status = channel_receive(broker, reply, sizeof(*reply), made);
    return status < 0 ? status : (int)reply->status;
}

int broker_socket(int broker, int netns, int family, int type)
{
    const struct request request = {.kind = REQUEST_SOCKET, .family = family, .type = type};
    struct channel_fds made = {0};

    if (netns < 0 || ask(broker, &request, netns, &(struct reply){0}, &made) < 0 ||
        made.count == 0) {
        errno = ENETUNREACH;
        return -1;
    }
    return made.items[0];
}

int broker_check_firewall(int broker, int top, uint64_t top_id, uint64_t id,
                          const union socket_address *peer)
{
    const struct request request = {
        .kind = REQUEST_FIREWALL, .top_id = top_id, .id = id, .peer = *peer};
    CLEANUP(channel_fds_release) struct channel_fds none = {0};

    return ask(broker, &request, top, &(struct reply){0}, &none);
}

int broker_give_passages(int broker, int map)
{
    CLEANUP(channel_fds_release) struct channel_fds none = {0};

    return ask(broker, &(struct request){.kind = REQUEST_KEEP_PASSAGES}, map, &(struct reply){0},
               &none);
}

int broker_take_passage(int broker, int listener, const union socket_address *client,
                        struct orig_dst *orig_dst, uint64_t *cgroup_id, uint32_t *actor)
{
    const struct request request = {.kind = REQUEST_PASSAGE, .peer = *client};
    CLEANUP(channel_fds_release) struct channel_fds none = {0};
    struct reply reply = {0};
    const int status = ask(broker, &request, listener, &reply, &none);

    if (status < 0)
        return status;
    *orig_dst = reply.orig_dst;
    *actor = reply.actor;
    if (reply.cgroup_id != 0)
        *cgroup_id = reply.cgroup_id;
    return 0;
}
