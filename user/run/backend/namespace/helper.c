#include "run/backend/namespace/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "net/netns.h"
#include "run/launch/cover_watch.h"
#include "run/launch/descriptors.h"
#include "run/state.h"

enum {
    STOP_TIMEOUT_MS = 1000
};

static int close_others(const struct helper_plan *plan, int line)
{
    CLEANUP(fd_list_release) struct fd_list open_fds = {0};
    const int status = descriptors_list(AT_FDCWD, "/proc/self/fd", &open_fds);

    for (size_t i = 0; i < open_fds.count; i++) {
        const int fd = open_fds.items[i];
        bool is_kept = fd == STDERR_FILENO || fd == line;

        for (size_t k = 0; k < plan->kept_count; k++)
            is_kept |= fd == plan->kept[k];
        if (!is_kept)
            close(fd);
    }
    return status;
}

/* Its memory stays that of the user namespace outside, since it executes nothing. */
static int work(const struct helper_plan *plan, int line)
{
    struct error error;
    int status = namespace_join(plan->namespace);

    prctl(PR_SET_NAME, plan->name);
    if (status == 0)
        status = close_others(plan, line);
    if (status == 0 && (setsid() < 0 || prctl(PR_SET_DUMPABLE, 0) < 0))
        status = last_error();
    if (status == 0)
        return plan->work(plan->context, line);
    error_system(&error, status, "cannot start %s", plan->name);
    return error_print(&error, status);
}

int helper_start(const struct helper_plan *plan, struct helper *helper, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(error, last_error(), "cannot start %s", plan->name);

    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const pid_t pid = fork();
    if (pid == 0)
        _exit(work(plan, theirs) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    if (pid < 0)
        return error_system(error, last_error(), "cannot start %s", plan->name);
    *helper = (struct helper){pid, take_fd(&ours)};
    return 0;
}

static int watch_covers(const void *context, int line)
{
    const struct run *run = context;

    return cover_watch_run(&run->covers, run->mount_namespace, line);
}

int helper_watch_covers(const struct run *run, struct helper *helper, struct error *error)
{
    return helper_start(&(struct helper_plan){.name = "peergate-covers",
                                              .namespace = run->mount_namespace,
                                              .kept = &run->mount_namespace,
                                              .kept_count = 1,
                                              .work = watch_covers,
                                              .context = run},
                        helper, error);
}

void helper_stop(struct helper *helper)
{
    if (helper->pid == 0)
        return;
    shutdown(helper->line, SHUT_WR);
    poll(&(struct pollfd){.fd = helper->line, .events = POLLIN}, 1, STOP_TIMEOUT_MS);
    kill(helper->pid, SIGKILL);
    waitpid(helper->pid, NULL, 0);
    close(helper->line);
    helper->pid = 0;
}

void helper_kill(struct helper *helper)
{
    if (helper->pid == 0)
        return;
    kill(helper->pid, SIGKILL);
    close(helper->line);
    helper->pid = 0;
}
