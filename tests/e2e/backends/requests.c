#include "e2e/backends/requests.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/un.h>

#include "daemon/users/slot.h"
#include "datapath/connections.h"
#include "datapath/remote.h"
#include "e2e/support/witness.h"
#include "util/file.h"

static struct error error;
static struct remote_reply reply;

static int create(struct cgroup *cgroup)
{
    const int connection = remote_connect(&error);

    if (connection < 0 || remote_create(connection, cgroup, &error) < 0)
        fail("%s", error.text);
    return connection;
}

static int ask(int connection, enum remote_kind kind, int fd)
{
    return remote_ask(connection, &(struct remote_request){.kind = kind}, fd, &reply);
}

pid_t bystander;

static void *idle(void *context)
{
    pause();
    return context;
}

static void assert_not_moved(pid_t pid, const char *why)
{
    struct cgroup cgroup;
    const int connection = create(&cgroup);

    assert_equal(ask(connection, REMOTE_ENTER, MUST(pidfd_open(pid, 0))), -EPERM);
    assert_contains(reply.text, why);
    assert_lacks(lab_read(format("/proc/%d/cgroup", pid)), "peergate-user");
}

void enter_and_find_no_network(void)
{
    const struct endpoint web = lab_endpoint(WEB_V4, ECHO_PORT);
    struct cgroup cgroup;
    const int connection = create(&cgroup);

    assert_equal(file_put(cgroup.fd, "cgroup.procs", "0"), -EACCES);
    assert_equal(remote_enter(connection, &error), 0);
    assert_contains(lab_read("/proc/self/cgroup"), "/peergate-user-60602-");
    assert_equal(connect(socket(AF_INET, SOCK_STREAM, 0), &web.any, web.size), -1);
    assert_equal(errno, EPERM);
}

void ask_to_move_others(void)
{
    assert_not_moved(getpid(), "set-uid");
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert_not_moved(bystander, "only for itself");
    assert_equal(pthread_create(&(pthread_t){0}, NULL, idle, NULL), 0);
    assert_not_moved(getpid(), "threads");
}

void connect_from_a_user_namespace(void)
{
    MUST(unshare(CLONE_NEWUSER));
    assert_equal(remote_connect(&error), -EPERM);
    assert_contains(error.text, "user namespace");
}

/* As if a run's connection had got into a cgroup with tighter limits. */
void ask_from_another_cgroup(void)
{
    struct cgroup cgroup;
    const int connection = create(&cgroup);

    assert_equal(file_put(cgroup.fd, "../own/cgroup.procs", "0"), 0);
    assert_equal(remote_enter(connection, &error), -EPERM);
    assert_contains(error.text, "leave its cgroup");
}

static struct connection alices;

static void note_echo_client(const struct connection *connection, void *found)
{
    if (connection->service.port == ECHO_PORT)
        *(struct connection *)found = *connection;
}

void find_alices_socket(const char *pin)
{
    const struct datapath_maps maps = {.sockets = MUST(bpf_obj_get(pin))};

    MUST(connections_each(connections_open(-1), &maps, CONNECTIONS_CONNECTED, note_echo_client,
                          &alices));
    cr_assert_neq(alices.cookie, 0);
}

void ask_about_alices_socket(void)
{
    const struct remote_request end = {.kind = REMOTE_END,
                                       .end = {alices.id, alices.family, PROTOCOL_TCP}};
    struct connection found = {0};
    const int connection = create(&(struct cgroup){0});

    assert_equal(remote_each_connection(connection, CONNECTIONS_ALL, note_echo_client, &found), 0);
    assert_equal(found.cookie, 0);
    assert_equal(remote_ask(connection, &end, -1, NULL), -EPERM);
}

void send_bad_requests(void)
{
    int connection = MUST(remote_connect(&error));

    assert_equal(remote_open_map(connection, REMOTE_EVENTS, false), -EPROTO);
    assert_equal(ask(connection, REMOTE_CREATE, -1) < 0, true);

    connection = create(&(struct cgroup){0});
    assert_equal(remote_open_map(connection, REMOTE_MAP_COUNT, false), -EPROTO);
}

/* The tracker sees the whole machine, and has this one cgroup to tell of. */
void read_what_the_tracker_wrote(void)
{
    struct executable executable;
    struct scoped_key key;
    struct cgroup cgroup;
    const int connection = create(&cgroup);
    const int executables = MUST(remote_open_map(connection, REMOTE_EXECUTABLES, false));

    assert_equal(ask(connection, REMOTE_TRACK, -1), 0);
    assert_equal(ask(connection, REMOTE_WATCH, -1), 0);
    assert_equal(ask(connection, REMOTE_SCAN, -1), 0);
    assert_equal(bpf_map_get_next_key(executables, NULL, &key), -ENOENT);

    assert_equal(remote_enter(connection, &error), 0);
    MUST(bpf_map_get_next_key(executables, NULL, &key));
    MUST(bpf_map_lookup_elem(executables, &key, &executable));
    assert_equal(executable.pid, getpid());
    assert_equal(executable.facts.root, 0);
}

static struct listener_key roots_key;
static struct listener_set roots_listeners;

void find_roots_listeners(const char *pin)
{
    const int map = MUST(bpf_obj_get(pin));

    MUST(bpf_map_get_next_key(map, NULL, &roots_key));
    MUST(bpf_map_lookup_elem(map, &roots_key, &roots_listeners));
}

/* Our hooks let the query go to that listener, whose filter drops it. */
void steer_to_roots_resolver(void)
{
    static const char query[] = "\0\1\1\0\0\1\0\0\0\0\0\0\3web\3lab\7example\0\0\1\0\1";
    const struct endpoint server = lab_endpoint(WEB_V4, 53);
    struct cgroup cgroup;
    const int connection = create(&cgroup);
    const struct attachment_config config = {.cgroup_id = cgroup.id, .mode = HOOK_ENFORCE};
    const struct listener_key key = {cgroup.id, roots_key.netns_cookie};

    MUST(bpf_map_update_elem(remote_open_map(connection, REMOTE_ATTACHMENTS, false), &cgroup.id,
                             &config, BPF_ANY));
    MUST(bpf_map_update_elem(remote_open_map(connection, REMOTE_LISTENERS, false), &key,
                             &roots_listeners, BPF_ANY));
    assert_equal(remote_enter(connection, &error), 0);

    const int client = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    MUST(sendto(client, query, sizeof(query) - 1, 0, &server.any, server.size));
    assert_equal(poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, 400), 0);
}

void connect_once(void)
{
    MUST(remote_connect(&error));
}

void fill_the_quota(void)
{
    int connection = create(&(struct cgroup){0});
    int guarding = create(&(struct cgroup){0});
    const int map = MUST(remote_open_map(connection, REMOTE_APPROVED_PEERS, false));
    const int listener = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    const struct remote_request guard = {.kind = REMOTE_GUARD, .transport = TRANSPORT_UDP};

    assert_equal(remote_ask(guarding, &guard, listener, NULL), 0);
    for (int i = 2; i < SLOTS_PER_USER; i++)
        connect_once();
    assert_equal(remote_connect(&error), -EDQUOT);
    assert_contains(error.text, "32 runs");

    /* A run counts for as long as its memory is held. */
    remote_disconnect(&connection);
    remote_disconnect(&guarding);
    sleep_ms(600);
    assert_equal(remote_connect(&error), -EDQUOT);
    close(map);
    assert_eventually(remote_connect(&error) >= 0);
    assert_equal(remote_connect(&error), -EDQUOT);
    close(listener);
    assert_eventually(remote_connect(&error) >= 0);

    /* A child keeps the connections. */
    if (MUST(fork()) == 0)
        idle(NULL);
}

void find_the_quota_full(void)
{
    assert_equal(remote_connect(&error), -EDQUOT);
}

void create_below_an_overridable_program(void)
{
    assert_equal(remote_create(MUST(remote_connect(&error)), &(struct cgroup){0}, &error), -EPERM);
    assert_contains(error.text, "override");
}

void find_no_account(void)
{
    assert_equal(remote_connect(&error), -EPERM);
    assert_contains(error.text, "no account");
}

void leave_descriptors_unread(void)
{
    const struct remote_request request = {.kind = REMOTE_MAP};
    const int connection = create(&(struct cgroup){0});
    const char *path = format("/proc/self/fdinfo/%d", connection);

    for (int i = 0; i < 8; i++)
        MUST(remote_send(connection, &request, sizeof(request), -1));
    MUST(shutdown(connection, SHUT_WR));
    assert_equal(poll(&(struct pollfd){.fd = connection, .events = POLLRDHUP}, 1, 5000), 1);
    assert_contains(lab_read(path), "scm_fds: 1\n");
}

void queue_connections(void)
{
    const struct sockaddr_un address = {AF_UNIX, REMOTE_SOCKET_PATH};

    for (int i = 0; i < QUEUED_CONNECTIONS; i++) {
        AUTO_CLOSE int connection = MUST(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));

        MUST(connect(connection, (const struct sockaddr *)&address, sizeof(address)));
    }
}

/* It is longer than the page that a hook is shown, and names no route. */
static bool is_long_route_refused(void)
{
    static const char option[8192];
    struct cgroup cgroup;
    const int connection = create(&cgroup);
    const struct attachment_config config = {.cgroup_id = cgroup.id, .mode = HOOK_ALLOW};

    MUST(bpf_map_update_elem(remote_open_map(connection, REMOTE_ATTACHMENTS, false), &cgroup.id,
                             &config, BPF_ANY));
    assert_equal(remote_enter(connection, &error), 0);

    const int client = MUST(socket(AF_INET6, SOCK_DGRAM, 0));
    return setsockopt(client, IPPROTO_IPV6, IPV6_2292PKTOPTIONS, option, sizeof(option)) < 0 &&
           errno == EPERM;
}

void find_a_long_route_passed(void)
{
    cr_assert_not(is_long_route_refused());
}

void find_a_long_route_refused(void)
{
    cr_assert(is_long_route_refused());
}
