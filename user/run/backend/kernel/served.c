#include "run/backend/kernel/served.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "datapath/remote.h"
#include "net/netns.h"
#include "run/backend/start.h"
#include "run/launch/cover_watch.h"

struct served_state {
    int connection;
    struct cgroup cgroup;
    pid_t watcher;    /* keeps the hidden paths covered; 0 before that */
    int watcher_link; /* either side sees there that the other has ended */
    struct event *on_watcher_end;
};

/* The caller keeps its ids there, and has every capability over what it then makes. */
static int enter_user_namespace(void)
{
    char users[32];
    char groups[32];

    snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());

    int status = unshare(CLONE_NEWUSER) < 0 ? last_error() : 0;
    if (status == 0)
        status = file_put(AT_FDCWD, "/proc/self/setgroups", "deny");
    if (status == 0)
        status = file_put(AT_FDCWD, "/proc/self/uid_map", users);
    return status < 0 ? status : file_put(AT_FDCWD, "/proc/self/gid_map", groups);
}

/* AppArmor may give a user namespace, and no capability in it. */
static bool can_mount(void)
{
    const pid_t child = fork();
    int wait_status = -1;

    if (child == 0)
        _exit(enter_user_namespace() < 0 || unshare(CLONE_NEWNS) < 0 ||
              mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0);
    return child > 0 && waitpid(child, &wait_status, 0) == child && wait_status == 0;
}

static int served_probe(struct error *error)
{
    if (geteuid() == 0)
        return error_set(error, -EPERM, "it is not for root");

    int connection = remote_connect(error);
    if (connection < 0)
        return connection;
    remote_disconnect(&connection);
    return can_mount()
               ? 0
               : error_set(error, -EPERM,
                           "user namespaces are denied, without which no path can be hidden");
}

static int served_open(struct run *run, struct engine_options *options, struct error *error)
{
    struct served_state *state = run->backend_state = malloc(sizeof(*state));
    struct attach_plan plan = ATTACH_PLAN_NONE;

    if (!state)
        return error_system(error, -ENOMEM, "cannot make a cgroup");
    *state = (struct served_state){
        .connection = remote_connect(error), .cgroup = CGROUP_NONE, .watcher_link = -1};

    int status = state->connection < 0 ? state->connection
                                       : remote_create(state->connection, &state->cgroup, error);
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
    int status = remote_enter(state->connection, error);

    release_fd(&state->connection);
    if (status == 0 && (status = enter_user_namespace()) < 0)
        error_system(error, status, "cannot make a user namespace");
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
