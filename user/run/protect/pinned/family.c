#include "run/protect/pinned/family.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "run/protect/report.h"
#include "util/macros.h"

int family_watch(void)
{
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);

    const int fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

void family_tend(int watch, pid_t command, int reports)
{
    struct signalfd_siginfo signal;
    siginfo_t child = {0};

    while (read(watch, &signal, sizeof(signal)) > 0)
        continue;
    if (waitid(P_PID, (id_t)command, &child, WSTOPPED | WNOHANG) == 0 && child.si_pid == command)
        report_send(reports, &(struct report){
                                 .kind = REPORT_STOP, .pid = command, .signal = child.si_status});
    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && child.si_pid) {
        if (child.si_pid == command)
            _exit(EXIT_SUCCESS);
        if (waitpid(child.si_pid, NULL, WNOHANG | __WALL) <= 0)
            break;
    }
}
