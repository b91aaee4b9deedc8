/* What is out of reach for whoever subverts a worker. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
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
        {"send a signal", SYS_kill, {getpid(), 0}},
        {"have a socket send one", SYS_fcntl, {-1, F_SETOWN}},
        {"have it send one to a thread", SYS_fcntl, {-1, F_SETOWN_EX}},
        {"have it send one by ioctl", SYS_ioctl, {-1, FIOSETOWN}},
        {"trace", SYS_ptrace, {PTRACE_ATTACH, -1}},
        {"read another's memory", SYS_process_vm_readv, {-1}},
        {"take another's descriptor", SYS_pidfd_getfd, {-1}},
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

/* A copy of the worker's own descriptor of that map, or -1. */
static int map_of(pid_t worker, const char *name)
{
    AUTO_CLOSE int process = MUST(syscall(SYS_pidfd_open, worker, 0));

    for (int theirs = 0; theirs < DESCRIPTORS; theirs++) {
        AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
        struct bpf_map_info info = {0};

        if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) == 0 &&
            strcmp(info.name, name) == 0)
            return take_fd(&fd);
    }
    return -1;
}

/* Deletes an approval that does not exist. */
static int error_of_writing(pid_t worker)
{
    AUTO_CLOSE int fd = MUST(map_of(worker, "approved_peers"));

    return bpf_map_delete_elem(fd, (uint8_t[KEY_ROOM]){0}) < 0 ? errno : 0;
}

Test(workers, only_the_resolver_can_write_the_approvals)
{
    struct workload *workload = gated_start(POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY)));

    ORIGIN(0);
    assert_page(ASK(CALL(workload, TLS_HTTP1), "/"));
    assert_equal(error_of_writing(gateway_of(workload->process)), EPERM);
    assert_equal(error_of_writing(worker_of(workload->process)), ENOENT);
}

static pid_t gateway_serving(size_t consumer)
{
    const json_t *consumers = json_object_get(served_report("status"), "consumers");

    return (pid_t)json_integer_value(
        json_object_get(json_object_get(json_array_get(consumers, consumer), "gateway"), "pid"));
}

/* Is the text in a file in memory that the worker holds, as each secret is? */
static bool holds(pid_t worker, const char *text)
{
    return SHELL(format("find /proc/%d/fd -lname '/memfd:*' -exec cat {} + | grep -q %s", worker,
                        text))
               .status == 0;
}

Test(workers, each_consumer_has_a_gateway_of_its_own_from_its_first_connection)
{
    struct origin *origin = ORIGIN(0);

    for (const char *const *name = LIST("a", "b"); *name; name++) {
        lab_write(*name, format("token-of-%s-0123456789\n", *name));
        served_policy(
            *name, format(POLICY_OF(INSPECTED(
                              WEB_NAME, READ_ONLY
                              ", inject: {header: X-Key, "
                              "value: \"{secret}\", secret: key}")) "secrets: {key: {file: %s}}\n",
                          lab_path(*name)));
    }

    const struct process *server = served_start(TRUST_LAB_CA);
    struct workload *a = served_workload("a", "one");
    struct workload *b = served_workload("b", "two");
    assert_equal(gateway_of(server), 0);

    struct caller *of_a = CALL(a, TLS_HTTP1);
    assert_page(ASK(of_a, "/"));
    assert_equal(gateway_serving(1), 0);
    assert_page(ASK(CALL(b, TLS_HTTP2), "/"));
    assert_text(message_field(origin_arrival(origin, 1).request, "x-key"), "token-of-b-0123456789");

    const pid_t first = gateway_serving(0);
    const pid_t second = gateway_serving(1);
    cr_assert(holds(first, "token-of-a") && !holds(first, "token-of-b"));
    cr_assert(holds(second, "token-of-b") && !holds(second, "token-of-a"));
    assert_equal(map_of(first, "passages"), -1);
    assert_equal(
        error_of(&(struct attempt){"list", SYS_bpf, {BPF_MAP_LOOKUP_BATCH}}, true, ROLE_GATEWAY),
        EPERM);

    MUST(kill(second, SIGKILL));
    assert_eventually(gateway_serving(1) != second);
    assert_page(ASK(CALL(b, TLS_HTTP1), "/"));
    assert_page(ASK(of_a, "/"));

    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("one")), 0);
    assert_eventually(kill(first, 0) < 0);
    assert_status(PEERGATE("attach", "a", "--cgroup", served_cgroup("one")), 0);
    assert_page(ASK(CALL(a, TLS_HTTP1), "/"));
    assert_text(event_field(json_object_get(served_report("status"), "gateway"), "restarts"), "1");
}
