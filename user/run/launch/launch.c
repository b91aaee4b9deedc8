#include "run/launch/launch.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "net/netns.h"
#include "run/launch/isolate.h"
#include "run/launch/kill_guard.h"
#include "run/launch/privileges.h"
#include "run/launch/supervise.h"
#include "run/launch/view.h"
#include "util/text.h"
#include "workers/ipc/channel.h"

struct failure {
    int exit_status;
    struct error error;
};

/* Once the command runs, it may be in a namespace of its own making. */
static int send_namespace(int parent, struct error *error)
{
    AUTO_CLOSE int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    const int status = mounts < 0
                           ? last_error()
                           : channel_send(parent, &(struct failure){0}, sizeof(struct failure),
                                          &(struct channel_fds){{mounts}, 1});

    return status < 0 ? error_system(error, status, "cannot hand over the mount namespace") : 0;
}

static int await_leave(int parent, struct error *error)
{
    return read(parent, &(char){0}, 1) == 1 ? 0 : error_set(error, -EPIPE, "peergate has ended");
}

static int join_namespaces(const struct launch_plan *plan, struct error *error)
{
    if (plan->enter)
        return plan->enter(plan->context, error);

    const int status = namespace_join(plan->network_namespace);

    return status < 0 ? error_system(error, status, "cannot enter the network namespace") : 0;
}

/* Each step needs a right that a later one takes away. Returns only on failure. */
static int confine_and_execute(const struct launch_plan *plan, int parent, struct error *error)
{
    AUTO_CLOSE int supervisor = -1;
    AUTO_CLOSE int ruleset = -1;
    const bool is_apart = plan->cgroup_fd < 0;

    if ((is_apart && join_namespaces(plan, error) < 0) || view_enter(&plan->view, error) < 0 ||
        send_namespace(parent, error) < 0 ||
        allowlist_prepare(plan->view.allowlist, &ruleset, error) < 0 ||
        isolate_process((struct isolation){.restricts_files = ruleset >= 0,
                                           .shares_user = plan->view.user->uid == geteuid(),
                                           .is_apart = is_apart},
                        error) < 0 ||
        (supervisor = supervise_start(&plan->protect, plan->view.user, error)) < 0 ||
        privileges_leave_profile(error) < 0 ||
        (plan->pings ? privileges_drop_to_ping : privileges_drop)(plan->view.user, error) < 0 ||
        privileges_filter_calls(plan->offline, error) < 0 ||
        (is_apart && privileges_keep_from_limits(error) < 0) ||
        (plan->guards_parent && kill_guard_enter(getppid(), error) < 0) ||
        supervisor_submit(&plan->protect, supervisor, error) < 0 ||
        allowlist_enter(ruleset, error) < 0 || (plan->meanwhile && await_leave(parent, error) < 0))
        return EXIT_RUN_FAILED;
    return launch_execute(plan, error);
}

int launch_execute(const struct launch_plan *plan, struct error *error)
{
    const char *program = plan->command[0];
    char shown[256];

    setrlimit(RLIMIT_NOFILE, &plan->open_files);
    follow_restore_signals(plan->signals);
    environ = plan->view.environment->items; /* the search uses the command's own PATH */
    execvp(program, plan->command);

    const int status = last_error();
    error_system(error, status, "cannot run '%s'",
                 text_escape(program, strlen(program), shown, sizeof(shown)));
    return status == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static pid_t fork_into(int cgroup)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};

    return cgroup < 0 ? fork() : (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

int launch_command(const struct launch_plan *plan, pid_t *pid, int *mount_namespace,
                   struct error *error)
{
    struct failure failure = {0};
    struct channel_fds fds = {0};
    int ends[2] = {-1, -1};

    *pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0
               ? -1
               : fork_into(plan->cgroup_fd);
    if (*pid == 0) {
        failure.exit_status = confine_and_execute(plan, ends[1], &failure.error);
        channel_send(ends[1], &failure, sizeof(failure), NULL);
        _exit(failure.exit_status);
    }
    if (*pid < 0) {
        failure.exit_status = EXIT_RUN_FAILED;
        error_system(&failure.error, last_error(), "cannot start a process for the command");
    }

    /* An exec closes the channel, with no failure sent. */
    release_fd(&ends[1]);
    while (failure.exit_status == 0 &&
           channel_receive(ends[0], &failure, sizeof(failure), &fds) == 0) {
        if (fds.count == 0)
            continue;
        *mount_namespace = fds.items[0];
        if (plan->meanwhile && plan->meanwhile(plan->context, &failure.error) < 0) {
            failure.exit_status = EXIT_RUN_FAILED;
            kill(*pid, SIGKILL);
        } else if (plan->meanwhile) {
            channel_send(ends[0], "", 1, NULL);
        }
    }
    if (*pid > 0 && failure.exit_status != 0)
        waitpid(*pid, NULL, 0);
    release_fd(&ends[0]);
    *error = failure.error;
    return failure.exit_status;
}
