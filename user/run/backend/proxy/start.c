#include "run/backend/proxy/start.h"

#include <sys/socket.h>

#include "run/backend/proxy/restraints.h"
#include "run/launch/isolate.h"
#include "run/launch/kill_guard.h"
#include "run/launch/supervise.h"
#include "workers/ipc/channel.h"

struct progress {
    pid_t command;
    int exit_status;
    struct error error;
};

/* Returns only on failure. */
static int confine_and_execute(const struct launch_plan *plan, int parent, struct error *error)
{
    const pid_t peergate = getppid();
    AUTO_CLOSE int supervisor = restraints_enter_shared(error) < 0
                                    ? -1
                                    : supervise_start(&plan->protect, plan->view.user, error);
    const struct progress progress = {.command = getpid()};

    plan->protect.pinning->pin.command = progress.command;
    if (supervisor < 0 || restraints_enter_own(plan->offline, error) < 0 ||
        (!isolate_closes_abstract_sockets() && kill_guard_enter(peergate, error) < 0) ||
        supervisor_submit(&plan->protect, supervisor, error) < 0)
        return EXIT_RUN_FAILED;
    channel_send(parent, &progress, sizeof(progress), NULL);
    return launch_execute(plan, error);
}

int proxy_start_command(const struct launch_plan *plan, pid_t *command, struct error *error)
{
    struct progress progress = {.exit_status = EXIT_RUN_FAILED};
    struct channel_fds none = {0};
    int ends[2] = {-1, -1};
    const pid_t child =
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

    if (child == 0) {
        progress.exit_status = confine_and_execute(plan, ends[1], &progress.error);
        channel_send(ends[1], &progress, sizeof(progress), NULL);
        _exit(progress.exit_status);
    }
    error_system(&progress.error, child < 0 ? last_error() : -ECHILD,
                 "cannot start a process for the command");

    /* The two execs close the channel. */
    release_fd(&ends[1]);
    for (struct progress next; channel_receive(ends[0], &next, sizeof(next), &none) == 0;)
        progress = next;
    release_fd(&ends[0]);
    *command = progress.command;
    *error = progress.error;
    return progress.exit_status;
}
