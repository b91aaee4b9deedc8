/* Which back end a run takes, and where one without root keeps its socket. */
#include <linux/sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/stat.h>

#include "e2e/support/e2e.h"
#include "e2e/support/rootless.h"
#include "e2e/support/terminal.h"
#include "e2e/support/users_daemon.h"
#include "util/paths.h"

E2E_SUITE(choice);

#define ENTRY(more)                                                                                \
    "network_policies: {web: {endpoints: [{host: " WEB_NAME ", port: 80}]" more "}}\n"
#define PLAIN    ENTRY("")
#define FOR_CURL ENTRY(", binaries: [{path: /usr/bin/curl}]")
#define SUDO_LOG "/run/lab/scratch/test/sudo.log"

/* As the default profile of a container does. */
static void deny_user_namespaces(void *context)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const struct scmp_arg_cmp asks = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);

    (void)context;
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 1, asks));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, asks));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
    MUST(seccomp_load(filter));
}

/* With no terminal. */
static struct outcome fetch(struct command command, const char *policy, const char *const *flags)
{
    const char *const *run =
        LIST("setsid", "-w", "peergate", "run", "-v", "-p", lab_write("p.yaml", policy));

    command.argv = list_join(list_join(run, flags), LIST("--", "curl", "-sS", "http://" WEB_NAME));
    return process_run(command);
}

#define FETCH_AS(name, policy) fetch((struct command){.user = (name)}, policy, NULL)

static void assert_taken(struct outcome outcome, const char *title)
{
    assert_status(outcome, 0);
    assert_text(outcome.out, LAB_PAGE);
    assert_contains(outcome.err, format("back end %s is taken", title));
}

static void add_to_sudoers(const char *line)
{
    lab_write("/etc/sudoers", format("%s%s\n", lab_read("/etc/sudoers"), line));
}

Test(choice, the_first_that_works_is_taken)
{
    assert_taken(FETCH_AS(NULL, PLAIN), "kernel, as root");
    assert_taken(FETCH_AS("alice", PLAIN), "kernel, through sudo");
    assert_taken(FETCH_AS("bob", PLAIN), "namespace");
    assert_taken(
        fetch((struct command){.user = "bob", .prepare = deny_user_namespaces}, PLAIN, NULL),
        "proxy");
    assert_contains(AS_BOB("peergate", "doctor").out, "namespace: works, and is what `run` tries");

    /* In a container, sudo may well work, and yet give no right to attach. */
    assert_taken(RUN("setpriv", "--bounding-set=-net_admin", "--reuid=alice", "--regid=alice",
                     "--init-groups", "env", "HOME=/run/lab/home/alice", "peergate", "run", "-v",
                     "-p", "p.yaml", "--", "curl", "-sS", "http://" WEB_NAME),
                 "namespace");

    users_daemon_start();
    assert_taken(FETCH_AS("alice", PLAIN), "kernel, through the daemon");
    assert_taken(FETCH_AS("bob", FOR_CURL), "kernel, through the daemon");
    assert_taken(fetch((struct command){.user = "alice"}, PLAIN, LIST("--user", "bob")),
                 "kernel, through sudo");

    /* By then, it has been read once. */
    assert_taken(
        process_run((struct command){
            .argv = LIST("bash", "-c",
                         "peergate run -v --user bob -p <(cat p.yaml) curl -sS http://" WEB_NAME),
            .user = "alice"}),
        "kernel, through sudo");
}

Test(choice, what_none_can_enforce_is_named_or_goes_to_sudo_on_a_terminal)
{
    const struct outcome refused = FETCH_AS("bob", FOR_CURL);
    assert_status(refused, 125);
    assert_contains(refused.err, "nothing here can enforce binaries");
    assert_contains(refused.err, "start it with sudo");
    assert_contains(fetch((struct command){.user = "bob"}, PLAIN, LIST("--user", "alice")).err,
                    "nothing here can enforce --user");
    assert_contains(
        fetch((struct command){.user = "alice"}, FOR_CURL, LIST("--backend", "namespace")).err,
        "leave out --backend");
    assert_text(lab_read(LAB_ACCESS_LOG), "");

    add_to_sudoers("bob ALL=(ALL) ALL");
    struct terminal *terminal =
        terminal_open("bob", LIST("peergate", "run", "-p", "p.yaml", "--", "true"));
    terminal_expect(terminal, "binaries takes root");
    terminal_expect(terminal, "password for bob");
}

Test(choice, sudo_is_asked_once_and_logs_nothing_of_a_user_who_may_not_use_it)
{
    add_to_sudoers("Defaults logfile=" SUDO_LOG);
    assert_taken(FETCH_AS("bob", PLAIN), "namespace");
    cr_assert_not(lab_exists(SUDO_LOG));

    add_to_sudoers("bob ALL=(ALL) ALL");
    assert_taken(FETCH_AS("bob", PLAIN), "namespace");
    MUST(unlink(SUDO_LOG));
    assert_taken(FETCH_AS("bob", PLAIN), "namespace");
    cr_assert_not(lab_exists(SUDO_LOG));

    add_to_sudoers("bob ALL=(ALL) NOPASSWD: ALL");
    assert_taken(FETCH_AS("bob", PLAIN), "kernel, through sudo");
}

Test(choice, a_baseline_that_cannot_be_read_is_not_passed_over)
{
    lab_write(LAB_BASELINE, "deny: {hosts: [" WEB_NAME "]}\n");
    assert_contains(FETCH_AS("bob", PLAIN).err, "BASELINE");

    MUST(chmod("/etc/peergate", 0700));
    const struct outcome outcome = FETCH_AS("bob", PLAIN);
    MUST(chmod("/etc/peergate", 0755));
    assert_status(outcome, 125);
    assert_contains(outcome.err, "only root can read the baseline");
    assert_text(lab_read(LAB_ACCESS_LOG), "");
}

Test(choice, a_reload_cannot_ask_for_more_than_the_back_end_can_do)
{
    struct process *shell = rootless_start(ON_NAMESPACE, PLAIN, NULL);

    lab_write(ROOTLESS_POLICY, FOR_CURL);
    const struct outcome outcome = AS_BOB("peergate", "reload");
    cr_assert_neq(outcome.status, 0);
    assert_contains(outcome.err, "namespace cannot enforce binaries");
    assert_text(rootless_ask(shell, "curl -sS http://" WEB_NAME), LAB_PAGE "[0]");
}

Test(choice, no_run_reaches_the_socket_of_another)
{
    const char *const folders[] = {format(TMP_FOLDER_PREFIX "%d", LAB_BOB),
                                   format("/run/user/%d/" SESSION_FOLDER, LAB_BOB)};

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (i > 0)
            assert_status(RUN("install", "-d", "-o", "bob", format("/run/user/%d", LAB_BOB)), 0);

        /* They start first, when there is no socket to hide. */
        struct workload *others[] = {workload_start(PLAIN, LIST("--user", "bob")),
                                     ROOTLESS(ON_NAMESPACE, .policy = PLAIN),
                                     ROOTLESS(ON_PROXY, .policy = PLAIN)};
        struct workload *run = ROOTLESS(ON_NAMESPACE, .policy = PLAIN);
        const char *socket = format("%s/run-%d.sock", folders[i], process_pid(run->process));

        for (size_t j = 0; j < COUNT_OF(others); j++) {
            cr_assert_str_neq(workload_ask(others[j], "unix %s", socket), "ok");
            workload_ask(others[j], "unlink %s", socket);
        }
        assert_answer(WORKLOAD(.unconfined = true, .command.user = "bob"), "ok", "unix %s", socket);

        /* The next run clears up after one that was killed. */
        process_signal(run->process, SIGKILL);
        process_wait(run->process);
        assert_taken(FETCH_AS("bob", PLAIN), "namespace");
        cr_assert_not(lab_exists(socket));
    }
}

Test(choice, the_folder_must_be_the_users_own_and_sudo_finds_it)
{
    struct workload *run = WORKLOAD(.flags = LIST("--backend", "namespace", "--name", "hers"),
                                    .command.user = "alice");
    const char *const *ps = LIST("sudo", "peergate", "ps");

    assert_contains(process_run((struct command){.argv = ps, .user = "alice"}).out, "hers");
    assert_lacks(PEERGATE("ps").out, "hers");
    workload_finish(run);

    assert_status(
        RUN("install", "-d", "-o", "alice", "-m", "777", format(TMP_FOLDER_PREFIX "%d", LAB_BOB)),
        0);
    const struct outcome outcome = FETCH_AS("bob", PLAIN);
    assert_status(outcome, 125);
    assert_contains(outcome.err, "must be a folder that is yours alone");
}
