/* Whatever is killed, and whenever, access never widens and direct connections go on. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "e2e/support/e2e.h"
#include "e2e/support/served.h"

static struct echo *echo;
static struct process *server;
static struct workload *workload;

static void enter(void)
{
    lab_enter();
    echo = echo_start(LAB_FAR, ECHO_PORT);
    served_policy("app", policy_allowing(LIST(WEB_NAME, ONLY_V6), NULL));
    server = served_start(NULL);
    workload = served_workload("app", "a");
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);
    assert_answer(workload, "ok", "open 0 tcp %s %d", WEB_V4, ECHO_PORT);
}

TestSuite(crash, .init = enter, .fini = lab_leave, .timeout = 120);

enum {
    HOOKS = 12
};

static void assert_enforced(void)
{
    assert_answer(workload, "ok", "use 0");
    assert_answer(workload, "ok", "tcp %s %d", WEB_V6, ECHO_PORT);
    assert_answer(workload, "ok", "tcp %s %d", ONLY_V6, ECHO_PORT);
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
    assert_equal(echo_connections(echo, OTHER_V4), 0);
    assert_equal(served_hooks(served_cgroup("a")), HOOKS);
}

static void assert_served(void)
{
    assert_enforced();
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);
    assert_answer(workload, "EAI_NONAME", "resolve %s", OTHER_NAME);
}

/* To kill(), the 0 that stands for no worker is the test's own process group. */
static void kill_worker(void)
{
    pid_t worker;

    assert_eventually((worker = worker_of(server)) != 0);
    MUST(kill(worker, SIGKILL));
}

static struct outcome start_fails(void)
{
    return process_run((struct command){.argv = served_arguments(NULL)});
}

Test(crash, without_the_daemon_only_dns_stops_and_the_next_one_takes_over)
{
    const char *programs = format("bpftool cgroup show %s", served_cgroup("a"));
    const char *before = SHELL(programs).out;

    served_kill(server);
    assert_enforced();
    assert_answer(workload, "EAI_AGAIN", "resolve %s", WEB_NAME);

    server = served_start(NULL);
    assert_served();
    assert_contains(PEERGATE("peers").out, WEB_NAME);
    cr_assert_str_neq(SHELL(programs).out, before, "the new daemon's programs replace the old");
    assert_logged("reason", "RESOLVER_UNAVAILABLE"); /* from while nobody was reading */

    process_signal(server, SIGTERM);
    assert_status(process_wait(server), 0);
    assert_enforced();
}

/* The test stands in for a worker that the killed daemon had only half started. */
Test(crash, a_start_waits_for_a_lock_that_outlived_the_last_daemon)
{
    const int lock = MUST(open("/run/peergate/daemon.lock", O_RDWR | O_CLOEXEC));

    served_kill(server);
    MUST(flock(lock, LOCK_EX));
    server = process_start((struct command){.argv = served_arguments(NULL)});
    sleep_ms(300);
    assert_text(process_errors(server), "");

    close(lock);
    served_await(server);
    assert_served();
}

Test(crash, a_client_that_keeps_its_dns_socket_is_served_by_the_next_daemon)
{
    const uint16_t port = listener_port(server, "udp");

    served_kill(server);
    assert_equal(listener_port(served_start(NULL), "udp"), port);
}

Test(crash, a_killed_worker_or_its_helper_is_replaced)
{
    kill_worker();
    assert_served();

    const pid_t worker = worker_of(server);
    const pid_t helper = (pid_t)strtol(RUN("pgrep", "-P", format("%d", worker)).out, NULL, 10);
    cr_assert_gt(helper, 1);
    assert_text(status_field(helper, "Uid"), "65534\t65534\t65534\t65534");
    assert_text(status_field(helper, "Seccomp"), "2");
    assert_text(status_field(worker, "CapPrm"), "0000000000000000");
    MUST(kill(helper, SIGKILL));
    assert_eventually(worker_of(server) != worker);
    assert_served();
    assert_contains(PEERGATE("doctor").out, "restarts of the worker: 2");
}

Test(crash, lost_pins_are_recovered)
{
    served_kill(server);
    assert_status(RUN("rm", "-r", "/sys/fs/bpf/peergate"), 0);
    assert_enforced();
    served_start(NULL);
    assert_served();
}

Test(crash, a_start_with_a_broken_or_missing_file_keeps_the_policy_in_force)
{
    for (const char *const *text = LIST("not: [yaml", "mode: allow", "consumer: renamed"); *text;
         text++) {
        served_kill(server);
        served_policy("app", *text);
        server = served_start(NULL);
        assert_contains(process_errors(server), "last in force");
        assert_contains(PEERGATE("status").out, "app keeps the policy last in force");
        assert_served();
    }
}

Test(crash, a_start_applies_a_file_that_changed_meanwhile)
{
    served_kill(server);
    served_policy("app", policy_allowing(LIST(OTHER_NAME), NULL));
    served_start(NULL);
    assert_answer(workload, "ECONNABORTED", "use 0");
    assert_answer(workload, "EPERM", "tcp %s %d", ONLY_V6, ECHO_PORT);
    assert_answer(workload, "ok", "reach %s %d", OTHER_NAME, ECHO_PORT);
}

Test(crash, state_of_a_later_format_is_refused_and_left_whole)
{
    served_kill(server);
    for (const char *const *file = LIST("attachment-*", "policies.json", "maps.json"); *file;
         file++) {
        assert_status(SHELL(format("sed -i 's/\"format\":2/\"format\":3/' state/*/%s", *file)), 0);
        assert_contains(start_fails().err, "has format 3");
        assert_status(SHELL(format("sed -i 's/\"format\":3/\"format\":2/' state/*/%s", *file)), 0);
    }
    assert_status(SHELL("ln -sfn 3 /sys/fs/bpf/peergate/daemon/format"), 0);
    assert_contains(start_fails().err, "have format 3");
    assert_status(SHELL("ln -sfn 2 /sys/fs/bpf/peergate/daemon/format"), 0);

    assert_enforced();
    served_start(NULL);
    assert_served();
}

Test(crash, a_damaged_record_is_reported_and_leaves_its_cgroup_closed)
{
    served_kill(server);
    assert_status(SHELL("truncate -s 20 state/*/attachment-*"), 0);
    assert_contains(process_errors(served_start(NULL)), "is damaged");
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);

    assert_status(PEERGATE("attach", "app", "--cgroup", served_cgroup("a")), 0);
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);
    assert_served();
}

Test(crash, a_lost_record_is_reported_until_its_cgroup_is_attached_again)
{
    const char *report = format("%s has hooks, but its record is lost", served_cgroup("a"));

    served_kill(server);
    assert_status(SHELL("rm state/*/attachment-*"), 0);
    assert_contains(process_errors(served_start(NULL)), report);
    assert_contains(PEERGATE("doctor").out, report);
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);

    assert_status(PEERGATE("attach", "app", "--cgroup", served_cgroup("a")), 0);
    assert_lacks(PEERGATE("doctor").out, report);
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);
}

Test(crash, a_cgroup_removed_while_no_daemon_ran_is_forgotten)
{
    served_kill(server);
    workload_finish(workload);
    assert_status(RUN("rmdir", served_cgroup("a")), 0);
    served_cgroup("a"); /* the same path, and another cgroup */
    served_start(NULL);

    assert_equal(served_hooks(served_cgroup("a")), 0);
    assert_equal(served_map_size("approved_peers") + served_map_size("address_rules") +
                     served_map_size("listeners"),
                 0);
    assert_text(SHELL("ls state/*").out, "maps.json\npolicies.json\n");
}

/* Keeps the daemon busy with attaches, detaches and reloads that change the policy. */
static struct process *start_churn(void)
{
    const char *script = "for i in $(seq 100000); do [ -e stop ] && exit 0; "
                         "  peergate attach app --cgroup $0; "
                         "  cp v$((i % 2)) policies/.next; mv policies/.next policies/app.yaml; "
                         "  peergate reload; peergate detach --cgroup $0; done 2>/dev/null";

    lab_write("v0", policy_allowing(LIST(WEB_NAME, ONLY_V6, "93.185.0.0/24"), NULL));
    lab_write("v1",
              policy_allowing(LIST(ONLY_V6, "*.lab.example"), "deny: {hosts: [" OTHER_NAME "]}"));
    insider_start(served_cgroup("churn"));
    return process_start(
        (struct command){.argv = LIST("sh", "-c", script, served_cgroup("churn"))});
}

Test(crash, killed_many_times_it_leaks_nothing_and_breaks_no_stream, .timeout = 600)
{
    struct workload *intruder = insider_start(served_cgroup("a"));
    struct workload *connector = insider_start(served_cgroup("a"));
    struct process *churn = start_churn();
    unsigned short seed[3] = {1, 2, 3};
    const char *wanted = getenv("KILLS");
    const long kills = wanted ? strtol(wanted, NULL, 10) : 45;

    assert_answer(workload, "ok", "begin stream %s %d", WEB_V4, ECHO_PORT);
    assert_answer(connector, "ok", "begin connect %s %d", WEB_V6, ECHO_PORT);
    assert_answer(intruder, "ok", "begin intrude %s %d", OTHER_V4, ECHO_PORT);

    /* A third die while they start up and take over, and the rest while they serve the churn. */
    for (int round = 0; round < kills; round++) {
        served_kill(server);
        server = process_start((struct command){.argv = served_arguments(NULL)});
        if (round % 3 != 0)
            served_await(server);
        sleep_ms(nrand48(seed) % (round % 3 != 0 ? 60 : 250));
        if (round % 10 == 1)
            kill_worker();
    }
    served_kill(server);
    lab_write("stop", "");
    process_wait(churn);
    served_start(NULL);

    assert_answer(workload, "some passed, none failed", "end");
    assert_answer(connector, "some passed, none failed", "end");
    assert_answer(intruder, "none passed, some failed", "end");
    assert_equal(echo_datagrams(echo, OTHER_V4), 0);
    assert_served();

    /* The churn's cgroup is either wholly attached or not at all. */
    const size_t attached =
        json_array_size(json_object_get(served_report("status"), "attachments"));
    assert_equal(served_hooks(served_cgroup("churn")), attached == 2 ? HOOKS : 0);
}
