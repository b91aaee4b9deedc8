/* The two ways in which an event comes from outside: a worker's report, and a line of a log. */
#include <string.h>
#include <sys/socket.h>

#include "audit/markdown.h"
#include "engine/events/worker_events.h"
#include "fuzz/control/parts.h"
#include "util/loop.h"
#include "util/text.h"
#include "workers/ipc/spawn.h"

int no_worker(const char *command, const char *option, struct worker_process *worker,
              struct error *error) IN_PLACE_OF(worker_spawn);
pid_t no_kill(struct worker_process *worker) IN_PLACE_OF(worker_kill);
bool no_collect(pid_t pid, bool wait) IN_PLACE_OF(worker_collect);
void any_name(const struct attachment *attachment, uint64_t executable, char *out, size_t size)
    IN_PLACE_OF(lineages_name);

void any_name(const struct attachment *attachment, uint64_t executable, char *out, size_t size)
{
    (void)attachment;
    text_copy(out, size, executable ? "/bin/a" : "");
}

/* The worker's end of both of its sockets. */
static int worker_end = -1;

int no_worker(const char *command, const char *option, struct worker_process *worker,
              struct error *error)
{
    int pair[2];

    (void)command, (void)option, (void)error;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
    *worker = (struct worker_process){.pid = getpid(), .messages = pair[0], .reports = pair[0]};
    worker_end = pair[1];
    return 0;
}

pid_t no_kill(struct worker_process *worker)
{
    if (worker->pid != 0)
        release_fd(&worker->reports);
    worker->pid = 0;
    return 0;
}

bool no_collect(pid_t pid, bool wait)
{
    (void)pid, (void)wait;
    return true;
}

static struct consumer *the_consumer(void)
{
    static struct consumer consumer;
    const struct policy_source source = {.allows = (const char *[]){"a.example"}, .allow_count = 1};
    struct error error;

    REQUIRE(consumer.policy || consumer_load(&source, NULL, &consumer, &error) == 0);
    return &consumer;
}

/* Whatever is logged can be read back, and is the same then. */
static void take_event(void *summary, const struct audit_event *event)
{
    AUTO_FREE char *line = event_to_line(event);
    json_auto_t *object = json_loads(line, 0, NULL);
    struct audit_event again;

    REQUIRE(object && event_from_json(object, &again) == NULL);
    REQUIRE(again.count == event->count && again.pid == event->pid);
    REQUIRE(again.cause.reason == event->cause.reason && again.cause.port == event->cause.port);
    REQUIRE(strcmp(again.cause.host, event->cause.host) == 0);
    summary_add(summary, event);
}

/* It goes to a terminal. */
static void check_summary(const struct summary *summary)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    FILE *out = open_memstream(&text.data, &text.size);

    summary_print(summary, the_consumer()->policy, NULL, out);
    markdown_print(summary, the_consumer()->policy, NULL, out);
    REQUIRE(file_close_memory(out) == 0);
    for (size_t i = 0; i < text.size; i++)
        REQUIRE(text.data[i] == '\n' || (uint8_t)text.data[i] >= ' ');
}

static void on_report(void *engine, enum worker_kind kind, const struct worker_report *report)
{
    worker_events_take(engine, kind, report);
}

static void on_reply(void *engine)
{
    (void)engine;
}

/* It may go to a terminal too. */
static void check_line(const char *text)
{
    for (; *text; text++)
        REQUIRE((uint8_t)*text >= ' ');
}

/* Takes in the stream with the diagnostic log on, which goes to memory instead of stderr. */
static void read_stream(struct event_base *loop, struct input stream)
{
    CLEANUP(bytes_release) struct bytes log = {0};
    const struct input first = input_take(&stream, stream.size / 3);
    FILE *real = stderr;

    stderr = open_memstream(&log.data, &log.size);
    log_set_level(LOG_LEVEL_DEBUG);
    send(worker_end, first.data, first.size, 0);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    send(worker_end, stream.data, stream.size, 0);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    log_set_level(LOG_LEVEL_OFF);
    fclose(stderr);
    stderr = real;

    for (char *rest = log.data, *line; (line = strsep(&rest, "\n"));) {
        REQUIRE(!line[0] || strstr(line, " peergate["));
        check_line(line);
    }
}

void fuzz_reports(struct input input)
{
    CLEANUP(loop_release) struct event_base *loop = event_base_new();
    CLEANUP(summary_release) struct summary summary;
    struct engine engine = {.options = {.sink = take_event, .sink_context = &summary}};
    struct attachment attachment = {
        .engine = &engine, .consumer = the_consumer(), .cgroup.path = (char[]){"/sys/fs/cgroup/a"}};
    const struct worker_callbacks callbacks = {
        .on_report = on_report, .on_reply = on_reply, .context = &engine};
    struct worker_handle *worker = worker_handle_new(
        loop, input_choice(&input, 2) ? WORKER_GATEWAY : WORKER_RESOLVER, NULL, &callbacks);
    struct worker_request requests[2];
    struct error error;

    summary_init(&summary);
    REQUIRE(table_insert(&engine.attachments, &attachment.node, &attachment.cgroup.id,
                         sizeof(attachment.cgroup.id)) == 0);
    REQUIRE(worker_handle_start(worker, &error) == 0);
    worker_handle_request(worker, &(struct worker_msg){.kind = MSG_COMMIT}, 60 * NS_PER_SECOND,
                          &requests[0]);
    worker_handle_request(worker, &(struct worker_msg){.kind = MSG_PING}, 60 * NS_PER_SECOND,
                          &requests[1]);
    read_stream(loop, input);
    check_summary(&summary);
    check_line(worker_handle_status(worker).failure);
    REQUIRE(worker_handle_status(worker).approvals <= INT64_MAX);

    for (size_t i = 0; i < COUNT_OF(requests); i++)
        worker_request_cancel(&requests[i]);
    worker_handle_free(worker);
    release_fd(&worker_end);
    table_release(&engine.attachments);
}

void fuzz_event(struct input input)
{
    json_auto_t *object = json_loadb((const char *)input.data, input.size, 0, NULL);
    CLEANUP(summary_release) struct summary summary;
    struct audit_event event;

    summary_init(&summary);
    if (event_from_json(object, &event) != NULL)
        return;
    take_event(&summary, &event);
    check_summary(&summary);
}
