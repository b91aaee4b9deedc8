/* This build takes over from a daemon of the last release, which $RELEASED names. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "e2e/support/programs.h"
#include "util/digest.h"

#define PINS     "/sys/fs/bpf/peergate/daemon"
#define LITERAL  "93.185.0.200"
#define FRESH    "93.185.1.1"
#define STEADY   "some passed, none failed"
#define SHUT_OUT "none passed, some failed"

enum {
    MANY_ADDRESSES = 100,
    MANY_PORTS = 50,
    HOOKS = 12,
    HOLD_MS = 300,
};

PROGRAMS_SUITE(released);

/* Its probes each keep a loop going, and have a TCP and a UDP socket open in the slots 0 and 1. */
struct attachment {
    const char *cgroup;
    struct workload *starter;
    struct workload *loops[3];
};

static const struct {
    const char *kind;
    const char *address;
    const char *outcome;
} loops[] = {
    {"connect", WEB_V4, STEADY}, {"connect", LITERAL, STEADY}, {"intrude", OTHER_V4, SHUT_OUT}};

static struct attachment attachments[4];
static const char *tool;
static const char *approvals;

static const char *policy_with(const char *binaries)
{
    const char *ports = "9000";

    for (int i = 1; i < MANY_PORTS; i++)
        ports = format("%s, %d", ports, 9000 + 2 * i);
    return format("network_policies:\n  site: {%s endpoints: [\n"
                  "    {host: many.example, ports: [%s]},\n"
                  "    {host: fresh.example, port: " ECHO_PORT_TEXT "},\n"
                  "    {host: " LITERAL ", port: " ECHO_PORT_TEXT "},\n"
                  "    {host: " WEB_NAME ", port: " ECHO_PORT_TEXT "},\n"
                  "    {host: " WEB_NAME ", port: " ECHO_PORT_TEXT ", protocol: udp}]}\n",
                  binaries, ports);
}

/* Their number, and a digest of their keys and expiries, which both formats have in one place. */
static const char *list_approvals(void)
{
    AUTO_CLOSE int map = MUST(bpf_obj_get(PINS "/approved_peers"));
    uint64_t key[4];
    uint64_t value[64];
    uint64_t sum = 0;
    size_t count = 0;

    for (; bpf_map_get_next_key(map, count > 0 ? key : NULL, key) == 0; count++) {
        MUST(bpf_map_lookup_elem(map, key, value));
        sum += digest_quick(value[0], key, sizeof(key));
    }
    return format("%zu %" PRIx64, count, sum);
}

static void open_sockets(struct attachment *attachment)
{
    attachment->starter = insider_start(attachment->cgroup);
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        struct workload *probe = attachment->loops[i] = program_start(attachment->starter, tool);

        assert_answer(probe, WEB_V4, "resolve %s 4", WEB_NAME);
        assert_answer(probe, "ok", "open 0 tcp %s %d", WEB_V4, ECHO_PORT);
        assert_answer(probe, "ok", "open 1 udp %s %d", WEB_V4, ECHO_PORT);
    }
}

/* Leaves four attachments at work, with no daemon. */
static void run_the_release(int pause_ms)
{
    const char *const cgroups[] = {"plain", "bound", "outer", "outer/inner"};
    const char *zone = WEB_NAME " 600 A " WEB_V4 "\nfresh.example 600 A " FRESH "\n";
    const char *released = getenv("RELEASED");

    cr_assert_not_null(released, "run `make test-upgrade`");
    for (int i = 1; i <= MANY_ADDRESSES; i++)
        zone = format("%smany.example 600 A 93.185.2.%d\n", zone, i);
    nameserver_start(zone);
    tool = program_make("tool");
    programs_age();
    served_policy("app", policy_with(""));
    served_policy("bound", policy_with(format("binaries: [{path: %s}],", tool)));

    struct process *daemon = process_start(
        (struct command){.argv = list_join(LIST(released), served_arguments(NULL) + 1)});
    served_await(daemon);
    for (size_t i = 0; i < COUNT_OF(attachments); i++) {
        attachments[i].cgroup = served_cgroup(cgroups[i]);
        assert_status(
            RUN(released, "attach", i == 1 ? "bound" : "app", "--cgroup", attachments[i].cgroup),
            0);
        open_sockets(&attachments[i]);
    }
    assert_contains(workload_ask(attachments[0].starter, "resolve many.example 4"), "93.185.2.");
    process_signal(daemon, SIGTERM);
    assert_status(process_wait(daemon), 0);

    assert_text(SHELL("readlink " PINS "/format").out, "1\n");
    approvals = list_approvals();
    cr_assert_gt(strtol(approvals, NULL, 10), MANY_ADDRESSES * MANY_PORTS);
    for (size_t a = 0; a < COUNT_OF(attachments); a++)
        for (size_t i = 0; i < COUNT_OF(loops); i++)
            assert_answer(attachments[a].loops[i], "ok", "begin %s %s %d %d", loops[i].kind,
                          loops[i].address, ECHO_PORT, pause_ms);
}

static void assert_nothing_was_noticed(void)
{
    for (size_t a = 0; a < COUNT_OF(attachments); a++) {
        for (size_t i = 0; i < COUNT_OF(loops); i++) {
            assert_answer(attachments[a].loops[i], loops[i].outcome, "end");
            assert_answer(attachments[a].loops[i], "ok", "use 0");
            assert_answer(attachments[a].loops[i], "ok", "use 1");
        }
        assert_answer(attachments[a].loops[0], "ok", "reach fresh.example %d", ECHO_PORT);
        assert_equal(served_hooks(attachments[a].cgroup), HOOKS);
    }
    assert_equal(echo_connections(programs_echo(), OTHER_V4), 0);
    assert_equal(echo_datagrams(programs_echo(), OTHER_V4), 0);
    assert_text(SHELL("sed -n '/\"verdict\":\"error\"/p' " SERVED_LOG).out, "");
    assert_text(SHELL("readlink " PINS "/format").out, "2\n");
    assert_lacks(SHELL("ls " PINS).out, "_next");
    assert_text(SHELL("bpftool map dump pinned " PINS
                      "/approved_peers | grep consumer | sort -u | tr -d ' \n'")
                    .out,
                "\"consumer\":\"app\",\"consumer\":\"bound\",");

    /* Only the release's trust record can tell that this is another file. */
    MUST(rename(program_make("next"), tool));
    programs_age();
    cr_assert_str_neq(
        workload_ask(program_start(attachments[1].starter, tool), "tcp %s %d", LITERAL, ECHO_PORT),
        "ok");
    assert_logged("reason", "BINARY_CHANGED");
}

/* Starts a daemon, and stops it as it is about to give bpf() this command for the nth time. */
static struct process *start_until(enum bpf_cmd command, int nth)
{
    struct process *daemon = process_start(
        (struct command){.argv = list_join(LIST("sh", "-c", "read -r go; exec \"$@\"", "sh"),
                                           served_arguments(NULL))});
    const pid_t pid = process_pid(daemon);

    MUST(ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACESYSGOOD));
    MUST(ptrace(PTRACE_INTERRUPT, pid, 0, 0));
    process_write(daemon, "\n");
    for (const int64_t deadline = now_ms() + 2 * TIMEOUT_MS; now_ms() < deadline;) {
        struct __ptrace_syscall_info call;
        int status;

        MUST(waitpid(pid, &status, 0));
        cr_assert(WIFSTOPPED(status), "the daemon ended:\n%s", process_errors(daemon));
        MUST(ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call));
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_bpf &&
            call.entry.args[0] == command && --nth == 0) {
            sleep_ms(HOLD_MS);
            return daemon;
        }
        MUST(ptrace(PTRACE_SYSCALL, pid, 0, 0));
    }
    fail("the daemon stayed %d short of bpf(%d):\n%s", nth, command, process_errors(daemon));
}

Test(released, its_daemon_is_taken_over_with_no_gap_and_nothing_lost)
{
    run_the_release(20);

    /* The resolver is ready and the hooks are the old ones, which would not see its approval. */
    struct process *daemon = start_until(BPF_PROG_ATTACH, 1);
    assert_text(list_approvals(), approvals);
    process_write(attachments[0].starter->process, "reach fresh.example " ECHO_PORT_TEXT "\n");
    sleep_ms(HOLD_MS);
    MUST(ptrace(PTRACE_DETACH, process_pid(daemon), 0, 0));
    assert_text(process_read_line(attachments[0].starter->process), "ok");

    served_await(daemon);
    assert_contains(process_errors(daemon), "attachments: 4");
    assert_nothing_was_noticed();
}

static void crash_at_each_step(const char *after_each)
{
    run_the_release(100); /* a traced daemon is slow to log, and each step is held for longer */
    served_kill(start_until(BPF_MAP_UPDATE_BATCH, 2));
    cr_assert(lab_exists(PINS "/approved_peers_next"));
    assert_status(SHELL(after_each), 0);

    /* With no hook replaced, with some of one attachment's, and with some attachments'. */
    for (int nth = 1; nth < 2 * HOOKS; nth += 9) {
        served_kill(start_until(BPF_PROG_ATTACH, nth));
        assert_status(SHELL(after_each), 0);
    }
    served_start(NULL);
    assert_text(list_approvals(), approvals);
    assert_nothing_was_noticed();
}

Test(released, a_crash_at_any_step_of_the_takeover_loses_nothing)
{
    crash_at_each_step("true");
}

/* The tracker's links stay, since nothing but their pins holds them. */
Test(released, nor_does_one_after_which_the_pins_of_the_maps_are_gone)
{
    crash_at_each_step("find " PINS " -mindepth 1 ! -name 'link_*' -delete");
}
