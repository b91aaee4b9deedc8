/* The daemon's real server and commands, around an engine that has no kernel. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/commands.h"
#include "engine/datapaths/datapaths.h"
#include "engine/operations/operation.h"
#include "fuzz/control/parts.h"
#include "fuzz/support/files.h"
#include "util/text.h"

static const char policy[] = "network_policies: {a: {binaries: [{path_patterns: ['/no/**/a*']}], "
                             "endpoints: [{host: a.example, port: 443, l7: {access: full}}]}}";

static struct sockaddr_un address = {.sun_family = AF_UNIX};

int listen_in_scratch(const char *instance, uid_t owner, struct error *error)
    IN_PLACE_OF(control_listen);
int peer_is_root(int fd, int level, int name, void *value, socklen_t *size) IN_PLACE_OF(getsockopt);
int no_cgroup(const char *path, struct cgroup *cgroup, struct error *error)
    IN_PLACE_OF(cgroup_open);
const struct datapath_maps *no_maps(const struct datapath *datapath) IN_PLACE_OF(datapath_maps);
int no_peers(struct approvals map, uint32_t *position, void *visit, void *context)
    IN_PLACE_OF(peers_visit_some);
void no_remove(const char *instance) IN_PLACE_OF(control_remove);
void no_flush(struct engine *engine) IN_PLACE_OF(hook_events_flush);
int no_review(struct engine *engine, struct error *error) IN_PLACE_OF(binaries_review);
int no_reload(struct engine *engine, const struct reload_plan *plan, struct completion done,
              struct error *error) IN_PLACE_OF(engine_reload);
void no_findings(const struct instance *instance, struct control_call *call)
    IN_PLACE_OF(doctor_answer);

int listen_in_scratch(const char *instance, uid_t owner, struct error *error)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    (void)owner, (void)error;
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", scratch_directory(), instance);
    REQUIRE(bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0);
    REQUIRE(listen(fd, 1) == 0);
    return fd;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as getsockopt has it */
int peer_is_root(int fd, int level, int name, void *value, socklen_t *size)
{
    (void)fd;
    REQUIRE(level == SOL_SOCKET && name == SO_PEERCRED);
    memset(value, 0, *size);
    return 0;
}

/* So no request gets as far as attaching or detaching. */
int no_cgroup(const char *path, struct cgroup *cgroup, struct error *error)
{
    (void)cgroup;
    return error_set(error, -ENOENT, "there is no cgroup %s", path);
}

const struct datapath_maps *no_maps(const struct datapath *datapath)
{
    static const struct datapath_maps maps = {.approved_peers = -1};

    (void)datapath;
    return &maps;
}

int no_peers(struct approvals map, uint32_t *position, void *visit, void *context)
{
    (void)map, (void)visit, (void)context;
    return ++*position < 2;
}

void no_remove(const char *instance)
{
    (void)instance;
}

void no_flush(struct engine *engine)
{
    (void)engine;
}

int no_review(struct engine *engine, struct error *error)
{
    (void)engine, (void)error;
    return 0;
}

void no_findings(const struct instance *instance, struct control_call *call)
{
    (void)instance, (void)call;
}

/* So a grant is parsed and loaded, and changes nothing. */
int no_reload(struct engine *engine, const struct reload_plan *plan, struct completion done,
              struct error *error)
{
    (void)engine, (void)plan, (void)done;
    return error_set(error, -ENOSYS, "there is no kernel");
}

static void tell_no_worker(void *context, const char *consumer)
{
    (void)context, (void)consumer;
}

static struct daemon *the_daemon(void)
{
    static struct engine engine;
    static struct daemon daemon;
    struct error error;

    if (daemon.engine)
        return &daemon;
    signal(SIGPIPE, SIG_IGN);
    engine.loop = event_base_new();
    engine.ops = &hooks_datapath;
    engine.keyrings.on_change = tell_no_worker;
    engine.resolver =
        worker_handle_new(engine.loop, WORKER_RESOLVER, NULL, &(struct worker_callbacks){0});
    REQUIRE(operations_open(&engine) == 0);
    daemon = (struct daemon){.options.policy_directory = "/dev/null", /* so a reload fails */
                             .journal = JOURNAL_NONE,
                             .engine = &engine};
    REQUIRE(journal_start(&daemon.journal, engine.loop) == 0);
    REQUIRE(consumer_list_add(&daemon.consumers,
                              (struct policy_source){
                                  .path = "a.yaml", .text = policy, .text_size = strlen(policy)},
                              NULL, &error) == 0);
    daemon.commands =
        (struct control_commands){.instance = {.engine = &engine,
                                               .journal = &daemon.journal,
                                               .consumers = daemon.consumers.items,
                                               .consumer_count = daemon.consumers.count},
                                  .loop = engine.loop,
                                  .fallback = commands_answer,
                                  .context = &daemon};
    REQUIRE(control_commands_open(&daemon.commands, "socket", &error) == 0);
    return &daemon;
}

/* Each line is an object, and only the last may end the call. A follower gets no such line. */
static void check_answer(struct input answer, struct input request)
{
    bool has_ended = false;

    while (answer.size > 0) {
        const struct input line = input_until(&answer, "\n");
        json_auto_t *reply = json_loadb((const char *)line.data, line.size, 0, NULL);

        REQUIRE(!has_ended && json_object_size(reply) > 0);
        has_ended = json_object_get(reply, "done") || json_member(reply, "error")[0];
    }
    REQUIRE(has_ended || memmem(request.data, request.size, "true", strlen("true")) ||
            memmem(request.data, request.size, "watch", strlen("watch")));
}

void fuzz_request(struct input input)
{
    struct engine *engine = the_daemon()->engine;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const size_t split = input_byte(&input);
    const struct input request = input;
    const struct input first = input_take(&input, split);
    uint8_t answer[1 << 16];
    size_t size = 0;

    records_open(&engine->binaries.records, NULL);
    REQUIRE(connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0);
    send(fd, first.data, first.size, 0);
    event_base_loop(engine->loop, EVLOOP_NONBLOCK);
    send(fd, input.data, input.size, 0);
    shutdown(fd, SHUT_WR);
    for (ssize_t got = 1; got > 0 || (got < 0 && errno == EAGAIN);) {
        event_base_loop(engine->loop, EVLOOP_NONBLOCK);
        got = read(fd, answer + size, sizeof(answer) - size);
        size += got > 0 ? (size_t)got : 0;
    }
    check_answer((struct input){answer, size}, request);
    records_release(&engine->binaries.records);
}
