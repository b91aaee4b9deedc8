#include "run/backend/kernel/served.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "datapath/remote.h"
#include "net/netns.h"
#include "run/backend/start.h"
#include "run/launch/cover_watch.h"
#include "run/launch/user_namespace.h"

struct served_state {
    int connection;
    int user_namespace;
    struct cgroup cgroup;
    pid_t watcher;    /* keeps the hidden paths covered; 0 before that */
    int watcher_link; /* either side sees there that the other has ended */
    struct event *on_watcher_end;
};

static int make_user_namespace(struct error *error)
{
    const int made = user_namespace_make();

    return made < 0 ? error_system(error, made, "cannot make a user namespace to hide paths in")
                    : made;
}

static int served_probe(struct error *error)
{
    if (geteuid() == 0)
        return error_set(error, -EPERM, "it is not for root");

    int connection = remote_connect(error);
    if (connection < 0)
        return connection;
    remote_disconnect(&connection);

    AUTO_CLOSE int user_namespace = make_user_namespace(error);
    return user_namespace < 0 ? user_namespace : 0;
}

static int served_open(struct run *run, struct engine_options *options, struct error *error)
{
    struct served_state *state = run->backend_state = malloc(sizeof(*state));
    struct attach_plan plan = ATTACH_PLAN_NONE;

    if (!state)
        return error_system(error, -ENOMEM, "cannot make a cgroup");
    *state = (struct served_state){.connection = -1, .cgroup = CGROUP_NONE, .watcher_link = -1};

    int status = state->user_namespace = make_user_namespace(error);
    if (status >= 0)
        status = state->connection = remote_connect(error);
    if (status >= 0)
        status = remote_create(state->connection, &state->cgroup, error);
    if (status == 0)
        status = cgroup_open(state->cgroup.path, &plan.cgroup, error);
    if (status < 0)
        return status;
    run->attachment_id = state->cgroup.id;
    options->remote = &state->connection;
    options->sizes.approvals = REMOTE_APPROVALS;
    return backend_start_engine(run, options, &plan, error);
}

static int enter(void *context, struct error *error)
{
    struct served_state *state = context;
    const int status = remote_enter(state->connection, error);

    release_fd(&state->connection);
    if (status == 0 && setns(state->user_namespace, CLONE_NEWUSER) < 0)
        return error_system(error, last_error(), "cannot enter the user namespace");
    return status;
}

static void on_watcher_end(int fd, short what, void *context)
{
    struct served_state *state = context;

    (void)fd, (void)what;
    loop_cancel(&state->on_watcher_end);
    cgroup_kill(&state->cgroup);
}

/* A process, since no thread can enter a user namespace. */
static int start_watcher(struct run *run, struct served_state *state)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();
    state->watcher_link = ends[0];

    AUTO_CLOSE int theirs = ends[1];
    const pid_t child = fork();
    if (child == 0) {
        const bool is_ready =
            dup2(theirs, STDIN_FILENO) >= 0 && dup2(run->mount_namespace, STDOUT_FILENO) >= 0 &&
            close_range(STDERR_FILENO + 1, ~0U, 0) == 0 && namespace_join(STDOUT_FILENO) == 0;

        _exit(!is_ready || cover_watch_run(&run->covers, STDOUT_FILENO, STDIN_FILENO) < 0);
    }
    if (child < 0)
        return last_error();
    state->watcher = child;
    state->on_watcher_end = loop_on_readable(run->loop, ends[0], on_watcher_end, state);
    return state->on_watcher_end ? 0 : -ENOMEM;
}

static int served_launch(struct run *run, struct launch_plan *plan, pid_t *command,
                         struct error *error)
{
    plan->cgroup_fd = -1;
    plan->enter = enter;
    plan->context = run->backend_state;

    const int failure = launch_command(plan, command, &run->mount_namespace, error);
    if (failure || run->mount_namespace < 0)
        return failure;

    const int status = start_watcher(run, run->backend_state);
    if (status < 0)
        error_system(error, status, "cannot watch the hidden paths");
    return status < 0 ? EXIT_RUN_FAILED : 0;
}

static bool served_holds(const struct run *run, pid_t pid)
{
    const struct served_state *state = run->backend_state;

    return cgroup_has_process(&state->cgroup, pid);
}

static void served_kill(struct run *run)
{
    const struct served_state *state = run->backend_state;

    cgroup_kill(&state->cgroup);
}

static int served_close(struct run *run, struct error *error)
{
    AUTO_FREE struct served_state *state = take_pointer(&run->backend_state);

    if (!state)
        return 0;

    const int status = state->cgroup.fd < 0 ? 0 : cgroup_kill(&state->cgroup);
    if (status < 0)
        error_system(error, status, "cannot empty %s, which stays enforced", state->cgroup.path);
    loop_cancel(&state->on_watcher_end);
    release_fd(&state->watcher_link);
    if (state->watcher > 0 && kill(state->watcher, SIGKILL) == 0)
        waitpid(state->watcher, NULL, 0);
    remote_disconnect(&state->connection);
    release_fd(&state->user_namespace);
    cgroup_close(&state->cgroup);
    return status;
}

const struct backend served_backend = {
    .name = "kernel",
    .title = "kernel, through the daemon",
    .probe = served_probe,
    .open = served_open,
    .launch = served_launch,
    .holds = served_holds,
    .kill = served_kill,
    .close = served_close,
};
