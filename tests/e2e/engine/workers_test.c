/* What is out of reach for whoever subverts a worker. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "e2e/support/gated.h"
#include "workers/sandbox/confine.h"

E2E_SUITE(workers);

enum {
    DESCRIPTORS = 256,
    KEY_ROOM = 64,
};

struct attempt {
    const char *what;
    long call;
    long arguments[5];
};

/* The errno of the call in a child, or 0. */
static int error_of(const struct attempt *attempt, bool is_confined, enum worker_role role)
{
    const pid_t child = MUST(fork());
    const long *with = attempt->arguments;
    struct error error;
    int status;

    if (child == 0) {
        if (is_confined && worker_confine(role, &error) < 0)
            _exit(ECANCELED);
        _exit(syscall(attempt->call, with[0], with[1], with[2], with[3], with[4], 0L) < 0 ? errno
                                                                                          : 0);
    }
    MUST(waitpid(child, &status, 0));
    cr_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

Test(workers, the_filter_leaves_no_files_programs_or_other_sockets)
{
    const struct attempt attempts[] = {
        {"open a file", SYS_openat, {AT_FDCWD, (long)"/etc/hosts", O_RDONLY}},
        {"run a program", SYS_execve, {(long)"/absent"}},
        {"make a Unix socket", SYS_socket, {AF_UNIX, SOCK_STREAM}},
        {"map code", SYS_mmap, {0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
        {"open a pinned map", SYS_bpf, {BPF_OBJ_GET}},
        {"make a namespace", SYS_unshare, {0}},
        {"enter any namespace", SYS_setns, {-1, 0}},
    };
    const struct attempt needed = {"make a TCP socket", SYS_socket, {AF_INET, SOCK_STREAM}};

    for (enum worker_role role = ROLE_PARSER; role <= ROLE_ROOTLESS; role++) {
        assert_equal(error_of(&needed, true, role), 0);
        for (const struct attempt *at = attempts; at < attempts + COUNT_OF(attempts); at++) {
            check_equal(HERE, at->what, error_of(at, true, role), EPERM);
            cr_assert_neq(error_of(at, false, role), EPERM, "nobody may %s", at->what);
        }
    }
}

/* Deletes an approval that does not exist, through the worker's own descriptor of the map. */
static int error_of_writing(pid_t worker)
{
    AUTO_CLOSE int process = MUST(syscall(SYS_pidfd_open, worker, 0));

    for (int theirs = 0; theirs < DESCRIPTORS; theirs++) {
        AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
        struct bpf_map_info info = {0};

        if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) == 0 &&
            strcmp(info.name, "approved_peers") == 0)
            return bpf_map_delete_elem(fd, (uint8_t[KEY_ROOM]){0}) < 0 ? errno : 0;
    }
    fail("process %d does not hold the approvals", worker);
}

Test(workers, only_the_resolver_can_write_the_approvals)
{
    struct workload *workload = gated_start(POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY)));

    ORIGIN(0);
    assert_page(ASK(CALL(workload, TLS_HTTP1), "/"));
    assert_equal(error_of_writing(gateway_of(workload->process)), EPERM);
    assert_equal(error_of_writing(worker_of(workload->process)), ENOENT);
}
