#include "run/protect/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "run/protect/attributes.h"
#include "run/protect/mounting.h"
#include "run/protect/names.h"
#include "run/protect/opening.h"
#include "run/protect/pinned/family.h"
#include "run/protect/pinned/making.h"
#include "run/protect/pinned/network.h"
#include "run/protect/pinned/rulesets.h"
#include "run/protect/report.h"
#include "run/protect/sockets.h"
#include "util/text.h"
#include "workers/ipc/channel.h"

/* Since Linux 6.6: a caller and the supervisor hand the processor to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP       1UL

static int add_domain(const struct caller *caller, int number)
{
    int ruleset = caller_copy_fd(caller, number);

    if (ruleset == -EPERM)
        ruleset = rulesets_copy(caller, number);
    return ruleset < 0 ? ruleset : domains_add(caller, ruleset);
}

static int serve_landlock(struct request *request)
{
    const int ruleset = request->call.paths[0].fd;
    const int status = ruleset < 0 ? 0 : add_domain(&request->caller, ruleset);

    if (status < 0)
        return status;
    /* Whatever the descriptor is by now, the call can only take rights from its caller. */
    caller_continue(&request->caller);
    return ANSWERED;
}

static int serve_any_socket(struct request *request)
{
    return request->pinning ? serve_pinned_socket(request) : serve_socket(request);
}

static int serve_any_socketpair(struct request *request)
{
    return request->pinning ? serve_pinned_socketpair(request) : serve_socketpair(request);
}

static int (*const servers[])(struct request *request) = {
    [OPERATION_OPEN] = serve_open,
    [OPERATION_OPENAT2] = serve_openat2,
    [OPERATION_TRUNCATE] = serve_truncate,
    [OPERATION_CHMOD] = serve_chmod,
    [OPERATION_CHOWN] = serve_chown,
    [OPERATION_SETXATTR] = serve_xattr,
    [OPERATION_REMOVEXATTR] = serve_xattr,
    [OPERATION_MKNOD] = serve_make,
    [OPERATION_MKDIR] = serve_make,
    [OPERATION_SYMLINK] = serve_make,
    [OPERATION_LINK] = serve_link,
    [OPERATION_UNLINK] = serve_unlink,
    [OPERATION_RENAME] = serve_rename,
    [OPERATION_MOUNT] = serve_mount,
    [OPERATION_LANDLOCK] = serve_landlock,
    [OPERATION_SOCKET] = serve_any_socket,
    [OPERATION_SOCKETPAIR] = serve_any_socketpair,
    [OPERATION_INTERFACE] = serve_interface,
    [OPERATION_CONNECT] = serve_connect,
    [OPERATION_BIND] = serve_bind,
    [OPERATION_LISTEN] = serve_listen,
    [OPERATION_SENDTO] = serve_sendto,
    [OPERATION_SENDMSG] = serve_sendmsg,
    [OPERATION_RULESET] = serve_ruleset,
};

static int serve(struct request *request, const struct seccomp_data *data)
{
    const struct call *call = &request->call;
    const struct caller *caller = &request->caller;
    int status = calls_decode(data, &request->call) ? rights_use_own() : -ENOSYS;

    request->text[0] = '\0';
    request->resolve = 0;
    if (status == 0)
        status = caller_load(&request->caller);
    if (status == 0)
        status = rights_of(caller, &request->rights);
    for (size_t i = 0; status == 0 && i < COUNT_OF(call->paths); i++)
        if (call->paths[i].has_text)
            status = caller_read_text(caller, call->paths[i].text, request->paths[i], PATH_MAX);
    if (status == 0 && call->text)
        status = caller_read_text(caller, call->text, request->text, sizeof(request->text));
    return status < 0 ? status : servers[call->operation](request);
}

/* Ahead of the answer, so that it is on its way when the command ends. */
static void report_refusal(const struct request *request)
{
    struct report report = {.kind = REPORT_FILE, .pid = request->caller.processes[0]};

    text_copy(report.path, sizeof(report.path), request->protection.path);
    report_send(request->reports, &report);
}

static void serve_next(struct request *request)
{
    struct seccomp_notif notification = {0};

    if (ioctl(request->caller.listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
        return;
    request->caller.id = notification.id;
    request->caller.thread = (pid_t)notification.pid;
    request->is_refused = request->is_covered = false;

    const int result = serve(request, &notification.data);
    if (request->is_refused)
        report_refusal(request);
    place_release(&request->places[0]);
    place_release(&request->places[1]);
    if (result != ANSWERED)
        caller_answer(&request->caller, result);
}

/* `family` is -1 unless the workload is pinned. */
static void serve_all(struct request *request, int family)
{
    struct pollfd ready[] = {{.fd = request->caller.listener, .events = POLLIN},
                             {.fd = family, .events = POLLIN}};

    ioctl(request->caller.listener, SET_LISTENER_FLAGS, SYNC_WAKE_UP);
    while (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), -1)) > 0 &&
           !(ready[0].revents & (POLLHUP | POLLNVAL))) {
        if (ready[1].revents)
            family_tend(family, request->pinning->pin.command, request->reports);
        if (ready[0].revents)
            serve_next(request);
    }
}

static int index_hidden(const struct pinning *pinning, struct index **index)
{
    static struct array rules;
    int status = 0;

    for (size_t i = 0; status == 0 && i < pinning->hidden->count; i++)
        status = array_append(&rules, &(struct rule){pinning->hidden->items[i], GUARD_FILE},
                              sizeof(struct rule));
    return status < 0 || rules.count == 0 ? status : index_open(&rules, pinning->exposed, index);
}

_Noreturn void supervisor_fail(int channel, const struct error *error)
{
    channel_send(channel, error, sizeof(*error), NULL);
    _exit(EXIT_FAILURE);
}

_Noreturn void supervisor_run(const struct protect_plan *plan, int channel, int socket_maker)
{
    static struct request request;
    struct channel_fds fds = {0};
    struct array rules = {0};
    struct error error = {0};
    struct pin pin;
    int family = -1;
    int status = prctl(PR_SET_DUMPABLE, 0) < 0 || chdir("/") < 0 ? last_error() : rights_init();

    request = (struct request){.caller = CALLER_NONE,
                               .socket_maker = socket_maker,
                               .reports = plan->reports,
                               .pinning = plan->pinning,
                               .places = {PLACE_NONE, PLACE_NONE}};
    report_send(plan->reports, &(struct report){.kind = REPORT_START, .pid = getpid()});
    if (!plan->pinning)
        signal(SIGCHLD, SIG_IGN);
    else if (status == 0)
        status =
            (family = family_watch()) < 0 ? family : index_hidden(plan->pinning, &request.hidden);
    if (status == 0)
        status = rules_list(&plan->sources, &rules);
    if (status == 0)
        status = index_open(&rules, plan->writable, &request.index);
    if (status == -E2BIG)
        error_set(&error, status,
                  "there are too many protected files, or they lie too deep; "
                  "name a large folder among them with --writable");
    else if (status < 0)
        error_system(&error, status, "cannot list the protected files");
    if (status < 0)
        supervisor_fail(channel, &error);

    if (channel_send(channel, &error, sizeof(error), NULL) == 0 &&
        channel_receive(channel, &pin, sizeof(pin), &fds) == 0 && fds.count > 0) {
        close(channel);
        if (plan->pinning)
            plan->pinning->pin = pin;
        request.caller.listener = fds.items[0];
        request.caller.is_read_by_file = plan->pinning != NULL;
        serve_all(&request, family);
    }
    _exit(EXIT_SUCCESS);
}

int supervisor_submit(const struct protect_plan *plan, int channel, struct error *error)
{
    CLEANUP(channel_fds_release) struct channel_fds none = {0};
    const struct pinning *pinning = plan->pinning;
    AUTO_CLOSE int listener =
        calls_intercept((struct interception){.unix_sockets = plan->makes_sockets,
                                              .pinned = pinning != NULL,
                                              .reading = pinning && pinning->hidden->count > 0});
    int status = listener < 0 ? listener : channel_receive(channel, error, sizeof(*error), &none);

    if (status == 0 && error->text[0])
        return -EIO;
    if (status == 0 && pinning)
        status = channel_send(
            channel, &pinning->pin, sizeof(struct pin),
            &(struct channel_fds){
                {listener, pinning->doors[DOOR_PROXY], pinning->doors[DOOR_JVM_PROXY]}, 3});
    else if (status == 0)
        status = channel_send(channel, &(struct pin){0}, sizeof(struct pin),
                              &(struct channel_fds){{listener}, 1});
    return status < 0 ? error_system(error, status, "cannot protect files from the command") : 0;
}
