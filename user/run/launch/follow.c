#include "run/launch/follow.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "run/launch/waker.h"

struct follower {
    struct event_base *loop;
    struct workload workload;
    bool starting; /* what came until now, the command was not there to receive */
    bool ended;
    int wait_status;
};

static pid_t last_waker;

void follow_hold_signals(struct signal_state *before)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before->mask);
    /* If it were ignored, the kernel would discard the command's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &before->on_child);
}

void follow_restore_signals(const struct signal_state *before)
{
    sigaction(SIGCHLD, &before->on_child, NULL);
    sigprocmask(SIG_SETMASK, &before->mask, NULL);
}

static void raise_with_default_action(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool has_terminal(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return terminal >= 0;
}

/* Only job control needs to see us stop. */
void follow_stop(pid_t command, int number)
{
    if (number == SIGSTOP && !has_terminal())
        return;
    last_waker = waker_start(command);
    raise_with_default_action(number);
    waker_stop(last_waker);
}

static void check_command(struct follower *follower)
{
    int status;

    while (!follower->ended &&
           waitpid(follower->workload.command, &status, WNOHANG | WUNTRACED) > 0) {
        if (!WIFSTOPPED(status)) {
            follower->ended = true;
            follower->wait_status = status;
            event_base_loopbreak(follower->loop);
        } else {
            follow_stop(follower->workload.command, WSTOPSIG(status));
        }
    }
}

static bool is_workload(const struct follower *follower, pid_t pid)
{
    const struct workload *workload = &follower->workload;

    return pid == workload->command || (pid > 0 && workload->holds(workload->context, pid));
}

static bool is_for_us_alone(const struct follower *follower, const struct signalfd_siginfo *signal)
{
    const pid_t sender = (pid_t)signal->ssi_pid;

    if (sender == getpid() || (sender > 0 && sender == last_waker))
        return false; /* our own SIGPIPE or SIGCONT */
    if (follower->starting)
        return true;
    /* The terminal signals the whole group, but tells only a session's leader of a hang-up. */
    if (signal->ssi_code == SI_KERNEL)
        return (signal->ssi_signo == SIGHUP || signal->ssi_signo == SIGCONT) &&
               getsid(0) == getpid();
    return !is_workload(follower, sender);
}

static void on_signals(int fd, short what, void *context)
{
    struct follower *follower = context;
    struct signalfd_siginfo signal;

    (void)what;
    while (read(fd, &signal, sizeof(signal)) == sizeof(signal))
        if (signal.ssi_signo != SIGCHLD && is_for_us_alone(follower, &signal))
            kill(follower->workload.command, (int)signal.ssi_signo);
    follower->starting = false;
    check_command(follower);
    if (!follower->ended)
        descendants_collect(&follower->workload);
}

int follow_command(struct event_base *loop, const struct workload *workload, int *wait_status,
                   struct error *error)
{
    struct follower follower = {.loop = loop, .workload = *workload, .starting = true};
    sigset_t all;

    sigfillset(&all);

    AUTO_CLOSE int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    CLEANUP(loop_cancel)
    struct event *event =
        signals < 0 ? NULL : loop_on_readable(loop, signals, on_signals, &follower);
    if (event)
        on_signals(signals, EV_READ, &follower);
    if (event && !follower.ended)
        event_base_dispatch(loop);
    if (!follower.ended)
        return error_system(error, last_error(), "cannot wait for the command");
    *wait_status = follower.wait_status;
    return 0;
}

int follow_end(int wait_status)
{
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* the crash was not ours */
    raise_with_default_action(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
