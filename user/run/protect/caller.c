#include "run/protect/caller.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "util/file.h"
#include "util/macros.h"

enum {
    STATUS_LIMIT = 1024 * 1024, /* 65,536 groups fit */
    SMALLEST_PAGE = 4096,
};

/* The kernel escapes a newline in the process's name, so that cannot pass for a field. */
static const char *field(const char *status, const char *name)
{
    const char *line = strstr(status, name);

    return line ? line + strlen(name) : "";
}

static bool next_number(const char **at, uint32_t *number)
{
    char *end;

    *at += strspn(*at, " \t");
    if (**at < '0' || **at > '9')
        return false;
    *number = (uint32_t)strtoul(*at, &end, 10);
    *at = end;
    return true;
}

static bool read_ids(const char *at, uint32_t *effective, uint32_t *for_files)
{
    uint32_t other;

    return next_number(&at, &other) && next_number(&at, effective) && next_number(&at, &other) &&
           next_number(&at, for_files);
}

static size_t read_levels(const char *at, pid_t levels[MAX_PID_LEVELS])
{
    size_t count = 0;

    for (uint32_t number; count < MAX_PID_LEVELS && next_number(&at, &number);)
        levels[count++] = (pid_t)number;
    return count;
}

static uint64_t read_mask(const char *status, const char *name)
{
    return strtoull(field(status, name), NULL, 16);
}

static int read_status(struct caller *caller)
{
    static char text[STATUS_LIMIT];
    struct credentials *credentials = &caller->credentials;
    const ssize_t size = pread(caller->status, text, sizeof(text) - 1, 0);
    int status = 0;

    if (size < 0)
        return last_error();
    text[size] = '\0';

    const char *groups = field(text, "\nGroups:");
    credentials->groups.count = 0;
    for (gid_t group; status == 0 && next_number(&groups, &group);)
        status = array_append(&credentials->groups, &group, sizeof(group));
    credentials->capabilities = read_mask(text, "\nCapEff:");
    caller->umask = (mode_t)strtoul(field(text, "\nUmask:"), NULL, 8);
    caller->tracer = (pid_t)strtol(field(text, "\nTracerPid:"), NULL, 10);
    caller->has_signal = (read_mask(text, "\nSigPnd:") | read_mask(text, "\nShdPnd:")) &
                         ~read_mask(text, "\nSigBlk:");
    caller->level_count = read_levels(field(text, "\nNStgid:"), caller->processes);
    if (caller->level_count == 0 ||
        read_levels(field(text, "\nNSpid:"), caller->threads) != caller->level_count ||
        !read_ids(field(text, "\nUid:"), &credentials->euid, &credentials->fsuid) ||
        !read_ids(field(text, "\nGid:"), &credentials->egid, &credentials->fsgid))
        return -ESRCH;
    return status;
}

int caller_load_from(struct caller *caller, int proc)
{
    release_fd(&caller->proc);
    release_fd(&caller->status);
    caller->proc = proc;
    caller->status = proc < 0 ? -1 : openat(proc, "status", O_RDONLY | O_CLOEXEC);
    return caller->status < 0 ? -ESRCH : read_status(caller);
}

int caller_load(struct caller *caller)
{
    char path[32];

    /* Mostly the last caller calls again. The files of one that has ended cannot be read. */
    if (caller->status >= 0 && caller->threads[0] == caller->thread && read_status(caller) == 0)
        return 0;
    caller->threads[0] = 0;
    snprintf(path, sizeof(path), "/proc/%d", caller->thread);
    return caller_load_from(caller, open(path, O_PATH | O_CLOEXEC));
}

void caller_release(struct caller *caller)
{
    release_fd(&caller->proc);
    release_fd(&caller->status);
    array_release(&caller->credentials.groups);
}

bool caller_is_waiting(const struct caller *caller)
{
    return TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->id)) ==
           0;
}

/* The file belongs to one image of the process, so it cannot be kept. */
static ssize_t copy_by_file(const struct caller *caller, uint64_t address, struct iovec ours,
                            bool writes)
{
    AUTO_CLOSE int memory = openat(caller->proc, "mem", (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);

    if (memory < 0)
        return last_error();
    return writes ? pwritev(memory, &ours, 1, (off_t)address)
                  : preadv(memory, &ours, 1, (off_t)address);
}

static int copy(const struct caller *caller, uint64_t address, struct iovec ours, bool writes)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into another process. */
    const struct iovec theirs = {(void *)(uintptr_t)address, ours.iov_len};

    if (caller->is_read_by_file)
        return copy_by_file(caller, address, ours, writes) == (ssize_t)ours.iov_len ? 0 : -EFAULT;

    const ssize_t done =
        (writes ? process_vm_writev : process_vm_readv)(caller->thread, &ours, 1, &theirs, 1, 0);
    if (done < 0)
        return last_error();
    return (size_t)done == ours.iov_len ? 0 : -EFAULT;
}

int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size)
{
    return copy(caller, address, (struct iovec){out, size}, false);
}

int caller_write_traced(const struct caller *caller, uint64_t address, const void *data,
                        size_t size)
{
    return copy(caller, address, (struct iovec){(void *)data, size}, true);
}

int caller_write(const struct caller *caller, uint64_t address, const void *data, size_t size)
{
    return caller_is_waiting(caller) ? caller_write_traced(caller, address, data, size) : -ESRCH;
}

int caller_read_text(const struct caller *caller, uint64_t address, char *out, size_t size)
{
    /* Page by page, since the one after the text may be unmapped. */
    for (size_t done = 0; done < size;) {
        const size_t in_page = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        const size_t piece = in_page < size - done ? in_page : size - done;
        const int status = caller_read(caller, address + done, out + done, piece);

        if (status < 0 || memchr(out + done, '\0', piece))
            return status;
        done += piece;
    }
    out[size - 1] = '\0';
    return -ENAMETOOLONG;
}

int caller_find_fd(const struct caller *caller, int fd)
{
    char name[32] = "cwd";

    if (fd != AT_FDCWD)
        snprintf(name, sizeof(name), "fd/%d", fd);

    const int found = openat(caller->proc, name, O_PATH | O_CLOEXEC);
    if (found < 0)
        return errno == ENOENT ? -EBADF : last_error();
    return found;
}

int caller_copy_fd(const struct caller *caller, int fd)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, caller->processes[0], 0);
    const int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);

    return copy < 0 ? last_error() : copy;
}

dev_t caller_terminal(int proc)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    const char *at =
        file_read(proc, "stat", STATUS_LIMIT, &text) < 0 ? NULL : strrchr(text.data, ')');

    /* After the name come the state, the parent, the group and the session. */
    for (int skipped = 0; at && skipped < 5; skipped++)
        at = strchr(at + 1, ' ');
    return at ? (uint32_t)strtol(at, NULL, 10) : 0;
}

bool caller_shares_namespace(const struct caller *caller, const char *kind)
{
    char path[32];
    struct stat theirs;
    struct stat ours;

    snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
    return fstatat(caller->proc, path + strlen("/proc/self/"), &theirs, 0) == 0 &&
           stat(path, &ours) == 0 && theirs.st_ino == ours.st_ino;
}

/* This fails only if the caller has been killed. */
static void send_response(const struct caller *caller, struct seccomp_notif_resp response)
{
    response.id = caller->id;
    (void)TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

void caller_answer(const struct caller *caller, int result)
{
    send_response(caller, (struct seccomp_notif_resp){.val = result < 0 ? 0 : result,
                                                      .error = result < 0 ? result : 0});
}

void caller_continue(const struct caller *caller)
{
    send_response(caller, (struct seccomp_notif_resp){.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

int caller_add_fd(const struct caller *caller, int fd, bool closes_on_exec)
{
    const struct seccomp_notif_addfd request = {
        .id = caller->id, .srcfd = (uint32_t)fd, .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    const int theirs = ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);

    return theirs < 0 ? last_error() : theirs;
}

/* Our copy is closed before the caller goes on, or running what it wrote could meet ETXTBSY. */
void caller_give(const struct caller *caller, int fd, bool closes_on_exec)
{
    const int result = caller_add_fd(caller, fd, closes_on_exec);

    close(fd);
    caller_answer(caller, result);
}
