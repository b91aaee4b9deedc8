#include "daemon/users/sender.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "net/netns.h"
#include "util/file.h"
#include "util/text.h"

enum {
    PROC_FILE_LIMIT = 1 << 20, /* a status lists every group */
    MOVE_SECONDS = 5,
    NAME_ROOM = 64, /* a path that fills its buffer was cut short, and names another cgroup */
};

/* The kernel escapes line ends in what a process can choose of these files. */
static bool file_has(const char *path, const char *line)
{
    CLEANUP(bytes_release) struct bytes text = {0};

    return file_read(AT_FDCWD, path, PROC_FILE_LIMIT, &text) == 0 && strstr(text.data, line);
}

static bool status_has(pid_t pid, const char *line)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    return file_has(path, line);
}

/*
 * The pidfd is older than the message. So if it still has the number that the kernel noted for the
 * sender, no other process has had that number in between, and all that was read by it is true.
 */
static bool is_still_sender(const struct remote_envelope *envelope)
{
    char path[64];
    char line[32];

    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", envelope->fd);
    snprintf(line, sizeof(line), "\nPid:\t%d\n", envelope->sender.pid);
    return envelope->sender.pid > 0 && pidfd_send_signal(envelope->fd, 0, NULL, 0) == 0 &&
           file_has(path, line);
}

static int inspect(pid_t pid, uid_t user, char cgroup[PATH_MAX], struct error *error)
{
    static const char *const namespaces[] = {"user", "pid", "net", "cgroup"};
    char ids[64];

    snprintf(ids, sizeof(ids), "\nUid:\t%u\t%u\t%u\t%u\n", user, user, user, user);
    if (!status_has(pid, ids))
        return error_set(error, -EPERM, "the process is not of the user %u alone", user);
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        const uint32_t theirs = namespace_inode(pid, namespaces[i]);

        if (theirs == 0 || theirs != namespace_inode(0, namespaces[i]))
            return error_set(error, -EPERM, "the process is in another %s namespace",
                             namespaces[i]);
    }

    const int status = cgroup_path_of(pid, cgroup, error);
    if (status == 0 && strlen(cgroup) >= PATH_MAX - NAME_ROOM)
        return error_set(error, -ENAMETOOLONG, "the path of the process's cgroup is too long");
    return status;
}

static int not_sender(struct error *error)
{
    return error_set(error, -EPERM, "a process may speak only for itself");
}

int sender_identify(const struct remote_envelope *envelope, uid_t user, char cgroup[PATH_MAX],
                    struct error *error)
{
    if (envelope->sender.uid != user || !is_still_sender(envelope))
        return not_sender(error);

    const int status = inspect(envelope->sender.pid, user, cgroup, error);
    return is_still_sender(envelope) ? status : not_sender(error);
}

/*
 * cgroup.procs takes a number, which could pass to another user's process while the write waits.
 * A tracer prevents that: even if the process is killed, it keeps its number until we let go.
 */
static int hold(const struct remote_envelope *envelope, struct error *error)
{
    const pid_t pid = envelope->sender.pid;
    siginfo_t stop;

    if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) < 0)
        return error_system(error, last_error(), "cannot hold the process, as under a debugger");
    if (!is_still_sender(envelope))
        return not_sender(error);
    if (ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) < 0 ||
        waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) < 0)
        return error_system(error, last_error(), "cannot hold the process");
    return 0;
}

static int hold_and_move(const struct remote_envelope *envelope, uid_t user, const char *parent,
                         const struct cgroup *cgroup, struct error *error)
{
    const pid_t pid = envelope->sender.pid;
    char path[PATH_MAX];
    char text[32];
    int status = sender_identify(envelope, user, path, error);

    if (status == 0)
        status = hold(envelope, error);
    if (status < 0)
        return status;

    /* Another thread could take the number over by an exec, and so shake off the tracer. */
    snprintf(text, sizeof(text), "\nTracerPid:\t%d\n", getpid());
    if (!status_has(pid, "\nThreads:\t1\n") || !status_has(pid, text))
        return error_set(error, -EPERM, "the process has several threads");

    /* The user answers the cgroup's lookups, which a set-uid program would believe. */
    if (!status_has(pid, "\nNoNewPrivs:\t1\n"))
        return error_set(error, -EPERM, "the process could start set-uid programs");
    status = sender_identify(envelope, user, path, error);
    if (status < 0)
        return status;
    if (strcmp(path, parent) != 0)
        return error_set(error, -EPERM, "the process would leave its cgroup");

    snprintf(text, sizeof(text), "%d", pid);
    status = file_put(cgroup->fd, "cgroup.procs", text);
    return status < 0 ? error_system(error, status, "cannot move the process") : 0;
}

/* In a process of its own, whose end lets go of the sender in whatever state. */
int sender_move(const struct remote_envelope *envelope, uid_t user, const char *parent,
                const struct cgroup *cgroup, struct error *error)
{
    struct {
        int status;
        struct error error;
    } result = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(error, last_error(), "cannot move the process");

    const pid_t mover = fork();
    if (mover == 0) {
        alarm(MOVE_SECONDS);
        result.status = hold_and_move(envelope, user, parent, cgroup, &result.error);
        _exit(file_write_all(ends[1], &result, sizeof(result)) < 0);
    }
    close(ends[1]);

    AUTO_CLOSE int answer = ends[0];
    if (mover < 0 || waitpid(mover, NULL, 0) < 0 ||
        read(answer, &result, sizeof(result)) != sizeof(result))
        return error_set(error, -ETIMEDOUT, "cannot move the process within %d seconds",
                         MOVE_SECONDS);
    *error = result.error;
    return result.status;
}
