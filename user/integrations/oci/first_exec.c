#include "integrations/oci/first_exec.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <syslog.h>

/* The C library's ptrace() wants a pointer, where these requests take a number. */
static int trace(int request, pid_t pid, long value)
{
    return syscall(SYS_ptrace, request, pid, 0L, value) < 0 ? last_error() : 0;
}

/* Returns false if it has ended first. */
static bool await_exec(pid_t pid)
{
    int status;

    while (TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid && WIFSTOPPED(status)) {
        const int event = status >> 16;
        const bool is_stopped = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;

        if (event == PTRACE_EVENT_EXEC)
            return true;
        /* It gets its signals as if nobody watched. A failure means that it was killed. */
        trace(is_stopped ? PTRACE_LISTEN : PTRACE_CONT, pid, event == 0 ? WSTOPSIG(status) : 0);
    }
    return false;
}

/* The runtime waits for the hook's output to end. */
static int leave_runtime(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return last_error();
    return setsid() < 0 ? last_error() : 0;
}

/* Its standard error is all that still leads to whoever started it. */
static void tell_why(pid_t pid, const struct error *error)
{
    char path[32];
    struct stat stream;

    snprintf(path, sizeof(path), "/proc/%d/fd/2", pid);
    syslog(LOG_ERR, "killed the container of process %d: %s", pid, error->text);

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fstat(fd, &stream) == 0 && !S_ISREG(stream.st_mode))
        dprintf(fd, "peergate: %s\n", error->text);
}

int first_exec_defer(pid_t pid, int (*step)(void *context, struct error *error), void *context,
                     struct error *error)
{
    int ends[2] = {-1, -1};
    const pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    int status = child < 0 ? last_error() : -EPIPE;
    AUTO_CLOSE int from_child = ends[0];

    if (child != 0) {
        release_fd(&ends[1]);
        if (child > 0 && read(from_child, &status, sizeof(status)) < 0)
            status = last_error();
        return status < 0 ? error_system(error, status, "cannot trace the container's start") : 0;
    }

    status = leave_runtime();
    if (status == 0)
        status = trace(PTRACE_SEIZE, pid, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    if (write(ends[1], &status, sizeof(status)) < 0 || status < 0 || !await_exec(pid))
        _exit(EXIT_FAILURE);
    if (step(context, error) < 0) {
        tell_why(pid, error);
        _exit(EXIT_FAILURE);
    }
    _exit(trace(PTRACE_DETACH, pid, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
