#include "workers/ipc/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/clock.h"
#include "util/file.h"
#include "workers/ipc/channel.h"

enum {
    /*
     * The kernel queues the messages and holds their descriptors, so the engine never waits for
     * room. This is a limit, several times a full daemon's state; only what waits takes memory.
     */
    MESSAGE_QUEUE_BYTES = 128 * 1024 * 1024,
    STAT_LIMIT = 4096,
    STAT_STATE = 3, /* fields of /proc/PID/stat */
    STAT_START_TIME = 22,
};

/* Returns the worker's end, at a number that no dup2 for the worker can overwrite. */
static int make_pair(int type, int *ours)
{
    int pair[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    *ours = pair[0];

    AUTO_CLOSE int theirs = pair[1];
    return fcntl(theirs, F_DUPFD_CLOEXEC, WORKER_REPORTS_FD + 1);
}

/* Without root it gets what the kernel gives anyone, which is enough for one attachment. */
static int make_queue(int fd)
{
    const int size = MESSAGE_QUEUE_BYTES;

    if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)) < 0)
        return -1;
    return fcntl(fd, F_SETFL, O_NONBLOCK);
}

static int execute(const char *command, const char *option, int messages, int reports, pid_t *pid)
{
    char *const arguments[] = {"peergate", (char *)command, (char *)option, NULL};
    char *const environment[] = {NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, messages, WORKER_MESSAGES_FD);
    posix_spawn_file_actions_adddup2(&files, reports, WORKER_REPORTS_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, WORKER_REPORTS_FD + 1);
    posix_spawn_file_actions_addchdir_np(&files, "/");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);

    /* In a session of its own it has no terminal, so Ctrl-C and Ctrl-Z do not stop DNS. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    const int code =
        posix_spawn(pid, "/proc/self/exe", &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return -code;
}

int worker_spawn(const char *command, const char *option, struct worker_process *worker,
                 struct error *error)
{
    AUTO_CLOSE int messages = -1;
    AUTO_CLOSE int reports = -1;
    AUTO_CLOSE int their_messages = make_pair(SOCK_SEQPACKET, &messages);
    AUTO_CLOSE int their_reports = make_pair(SOCK_STREAM | SOCK_NONBLOCK, &reports);
    pid_t pid = 0;
    int status;

    if (their_messages < 0 || their_reports < 0 || make_queue(messages) < 0)
        status = last_error();
    else
        status = execute(command, option, their_messages, their_reports, &pid);
    if (status < 0)
        return error_system(error, status, "cannot start the %s", command);

    *worker = (struct worker_process){
        .pid = pid, .messages = take_fd(&messages), .reports = take_fd(&reports)};
    return 0;
}

/* The text from that field on, or "". The second field is a name in brackets, with any bytes. */
static const char *read_stat(pid_t pid, int field, struct bytes *stat)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/stat", pid);

    const char *at =
        file_read(AT_FDCWD, path, STAT_LIMIT, stat) == 0 ? strrchr(stat->data, ')') : NULL;
    for (int i = STAT_STATE; at && i <= field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

uint64_t worker_start_time(pid_t pid)
{
    CLEANUP(bytes_release) struct bytes stat = {0};

    return strtoull(read_stat(pid, STAT_START_TIME, &stat), NULL, 10);
}

int worker_find(pid_t pid, uint64_t start_time, struct worker_process *worker)
{
    AUTO_CLOSE int pidfd = pidfd_open(pid, 0);

    if (pidfd < 0 || start_time == 0 || worker_start_time(pid) != start_time)
        return -ESRCH;
    *worker = (struct worker_process){
        .pid = pid, .messages = -1, .reports = -1, .is_adopted = true, .pidfd = take_fd(&pidfd)};
    return 0;
}

int worker_connect(const struct sockaddr_un *address, struct worker_process *worker)
{
    AUTO_CLOSE int their_reports = make_pair(SOCK_STREAM | SOCK_NONBLOCK, &worker->reports);

    worker->messages = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (their_reports < 0 || worker->messages < 0 || make_queue(worker->messages) < 0 ||
        connect(worker->messages, (const struct sockaddr *)address, sizeof(*address)) < 0)
        return last_error();
    return channel_send(worker->messages, "", 1, &(struct channel_fds){{their_reports}, 1});
}

void worker_release(struct worker_process *worker)
{
    release_fd(&worker->messages);
    release_fd(&worker->reports);
    if (worker->is_adopted)
        release_fd(&worker->pidfd);
    worker->pid = 0;
}

pid_t worker_kill(struct worker_process *worker)
{
    const pid_t pid = worker->pid;

    if (pid == 0)
        return 0;
    if (worker->is_adopted)
        pidfd_send_signal(worker->pidfd, SIGKILL, NULL, 0);
    else
        kill(pid, SIGKILL);
    worker_release(worker);
    return worker->is_adopted ? 0 : pid;
}

bool worker_collect(pid_t pid, bool wait)
{
    return pid == 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, wait ? 0 : WNOHANG)) != 0;
}

struct worker_load worker_read_load(const struct worker_process *worker)
{
    CLEANUP(bytes_release) struct bytes stat = {0};
    struct worker_load load = {0};
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(worker->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        load.cpu_ns = clock_nanoseconds(&used);
    load.is_runnable = *read_stat(worker->pid, STAT_STATE, &stat) == 'R';
    return load;
}
