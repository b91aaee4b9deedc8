/* No command waits for another's slow step, and a worker that hangs is replaced. */
#include <signal.h>

#include "e2e/support/e2e.h"
#include "e2e/support/gated.h"
#include "e2e/support/nameserver.h"
#include "e2e/support/served.h"

#define SLOW_NAME "slow.example"
#define ZONE      SLOW_NAME " A " OTHER_V4 "\n" WEB_NAME " A " WEB_V4 "\n"

enum {
    PROMPT_MS = 2000, /* "at once" on a loaded machine, and half of a silent lookup */
    WORKER_TIMEOUT_MS = 5000,
    HOOKS = 12,
};

static struct nameserver *dns;
static struct process *server;

static void enter(void)
{
    lab_enter();
    echo_start(LAB_FAR, ECHO_PORT);
    dns = nameserver_start(ZONE);
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));
    served_policy("slow", policy_allowing(LIST(SLOW_NAME), NULL));
    server = served_start(NULL);
}

TestSuite(responsive, .init = enter, .fini = lab_leave, .timeout = 120);

#define START(...) process_start((struct command){.argv = LIST("peergate", __VA_ARGS__)})

#define assert_prompt(...)                                                                         \
    do {                                                                                           \
        const int64_t began_ = now_ms();                                                           \
                                                                                                   \
        assert_status(PEERGATE(__VA_ARGS__), 0);                                                   \
        cr_assert_lt(now_ms() - began_, PROMPT_MS, "%s was slow", #__VA_ARGS__);                   \
    } while (0)

static int64_t restarts_of(const char *worker)
{
    return json_integer_value(
        json_object_get(json_object_get(served_report("status"), worker), "restarts"));
}

static size_t attachment_count(void)
{
    return json_array_size(json_object_get(served_report("status"), "attachments"));
}

static pid_t stop(pid_t worker)
{
    cr_assert_gt(worker, 1);
    MUST(kill(worker, SIGSTOP));
    return worker;
}

struct slow_attach {
    const char *cgroup;
    struct workload *workload;
    struct process *client;
};

/* Returns once the daemon is waiting for an answer that will not come. */
static struct slow_attach start_slow_attach(void)
{
    struct slow_attach slow = {.cgroup = served_cgroup("slow")};

    NAMESERVER_FAULT(dns, .on.name = SLOW_NAME, .drop = true);
    slow.workload = insider_start(slow.cgroup);
    slow.client = START("attach", "slow", "--cgroup", slow.cgroup);
    assert_eventually(NAMESERVER_COUNT(dns, .name = SLOW_NAME) > 0);
    return slow;
}

static void assert_confined(struct workload *workload)
{
    assert_answer(workload, "EPERM", "tcp %s %d", ONLY_V6, ECHO_PORT);
}

Test(responsive, a_slow_attach_holds_up_no_other_command)
{
    struct workload *other = insider_start(served_cgroup("a"));
    const struct slow_attach slow = start_slow_attach();

    assert_prompt("status");
    assert_equal(attachment_count(), 0);
    assert_prompt("events");
    assert_prompt("attach", "app", "--cgroup", served_cgroup("a"));
    assert_confined(other);

    assert_status(process_finish(slow.client), 0);
    assert_confined(slow.workload);
    assert_equal(attachment_count(), 2);
}

Test(responsive, an_attach_ends_under_the_policy_of_a_reload_that_overtook_it)
{
    const struct slow_attach slow = start_slow_attach();

    served_policy("slow", policy_allowing(LIST(WEB_NAME), NULL));
    assert_prompt("reload");
    assert_status(process_finish(slow.client), 0);

    /* The new policy's name was looked up for it, so a cached address works. */
    assert_answer(slow.workload, "ok", "tcp %s %d", WEB_V4, ECHO_PORT);
    assert_answer(slow.workload, "EAI_NONAME", "resolve %s", SLOW_NAME);
}

Test(responsive, a_reload_cannot_remove_a_consumer_that_is_being_attached)
{
    const struct slow_attach slow = start_slow_attach();

    MUST(unlink("policies/slow.yaml"));
    assert_reload(2);
    assert_status(process_finish(slow.client), 0);
    assert_confined(slow.workload);
}

Test(responsive, commands_for_one_cgroup_take_turns)
{
    const struct slow_attach slow = start_slow_attach();

    assert_status(PEERGATE("detach", "--cgroup", slow.cgroup), 0);
    assert_status(process_finish(slow.client), 0);
    assert_equal(served_hooks(slow.cgroup), 0);
    assert_equal(attachment_count(), 0);
}

Test(responsive, an_attach_is_completed_though_its_client_has_left)
{
    const struct slow_attach slow = start_slow_attach();

    process_signal(slow.client, SIGKILL);
    process_wait(slow.client);
    assert_prompt("status");
    assert_eventually(attachment_count() == 1);
    assert_confined(slow.workload);
}

Test(responsive, an_attach_fails_and_leaves_nothing_if_its_cgroup_is_removed_meanwhile)
{
    const struct slow_attach slow = start_slow_attach();

    workload_finish(slow.workload);
    MUST(rmdir(slow.cgroup));

    const struct outcome outcome = process_finish(slow.client);
    assert_status(outcome, 1);
    assert_contains(outcome.err, "was removed");
    assert_equal(served_map_size("listeners"), 0);
    assert_lacks(SHELL("ls state/boot-*").out, "attachment");
}

Test(responsive, a_daemon_that_is_told_to_stop_completes_the_attach_under_way)
{
    const struct slow_attach slow = start_slow_attach();

    process_signal(server, SIGTERM);
    assert_status(process_finish(slow.client), 0);
    assert_status(process_wait(server), 0);
    assert_equal(served_hooks(slow.cgroup), HOOKS);
    assert_confined(slow.workload);
}

Test(responsive, the_next_daemon_completes_an_attach_that_was_cut_short)
{
    const struct slow_attach slow = start_slow_attach();

    served_kill(server);
    assert_status(process_finish(slow.client), 1);
    nameserver_clear_faults(dns);
    served_start(NULL);
    assert_confined(slow.workload);
    assert_answer(slow.workload, "ok", "tcp %s %d", OTHER_V4, ECHO_PORT);
}

Test(responsive, a_slow_command_for_a_secret_holds_up_only_its_reload)
{
    const char *script =
        lab_write("fetch.sh", format("cd %s; touch started; for i in $(seq 300); do [ -e go ] && "
                                     "break; sleep 0.05; done; echo value",
                                     lab_path(".")));

    served_policy(
        "app", format("secrets: {token: {command: [sh, %s], timeout: 30s}}\n" POLICY_OF(
                          INSPECTED(WEB_NAME, READ_ONLY ", inject: {username: me, secret: token}")),
                      script));

    struct process *reload = START("reload");
    assert_eventually(access("started", F_OK) == 0);
    assert_prompt("status");
    assert_prompt("attach", "app", "--cgroup", served_cgroup("a"));

    struct workload *workload = insider_start(served_cgroup("a"));
    assert_answer(workload, "ok", "reach %s %d 4", WEB_NAME, ECHO_PORT);
    lab_write("go", "");
    assert_status(process_finish(reload), 0);
    assert_answer(workload, "EPERM", "tcp %s %d", WEB_V4, ECHO_PORT);
}

Test(responsive, reports_do_not_wait_for_a_stopped_worker)
{
    stop(worker_of(server));
    assert_prompt("status");
    assert_prompt("events");
}

Test(responsive, a_stopped_resolver_is_replaced_though_nobody_asks_it_anything)
{
    struct workload *workload = served_workload("app", "a");
    const pid_t stopped = stop(worker_of(server));
    const int64_t began = now_ms();

    assert_eventually(kill(stopped, 0) < 0);
    cr_assert_geq(now_ms() - began, WORKER_TIMEOUT_MS - 1000);
    assert_answer(workload, "ok", "reach %s %d 4", WEB_NAME, ECHO_PORT);
    assert_equal(restarts_of("resolver"), 1);
    assert_contains(process_errors(server), "stopped answering");
}

Test(responsive, a_stopped_gateway_is_replaced_and_holds_up_no_attach_without_one)
{
    served_policy("gated", POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY)));
    assert_reload(0);
    ORIGIN(0);
    assert_page(ASK(CALL(served_workload("gated", "g"), PLAIN_HTTP1), "/"));

    const pid_t stopped = stop(gateway_of(server));
    assert_prompt("attach", "app", "--cgroup", served_cgroup("a"));
    assert_eventually(kill(stopped, 0) < 0);
    assert_eventually(restarts_of("gateway") == 1);
    assert_equal(restarts_of("resolver"), 0);
}

Test(responsive, a_reload_and_an_attach_outlast_a_stopped_resolver)
{
    struct workload *first = served_workload("app", "a");
    struct workload *second = insider_start(served_cgroup("b"));

    assert_answer(first, "ok", "reach %s %d 4", WEB_NAME, ECHO_PORT);
    stop(worker_of(server));
    served_policy("app", policy_allowing(LIST(SLOW_NAME), NULL));

    struct process *reload = START("reload");
    struct process *attach = START("attach", "app", "--cgroup", served_cgroup("b"));
    assert_prompt("status");
    assert_status(process_finish(reload), 0);
    assert_answer(first, "EPERM", "tcp %s %d", WEB_V4, ECHO_PORT);
    assert_status(process_finish(attach), 0);
    assert_answer(second, "EPERM", "tcp %s %d", WEB_V4, ECHO_PORT);
    assert_answer(second, "ok", "tcp %s %d", OTHER_V4, ECHO_PORT);
}

Test(responsive, an_engine_that_was_stopped_keeps_its_worker)
{
    const pid_t worker = stop(worker_of(server));

    /* So a heartbeat is unanswered for all of the time, as when a whole cgroup is frozen. */
    sleep_ms(1200);
    process_signal(server, SIGSTOP);
    sleep_ms(WORKER_TIMEOUT_MS + 1500);
    process_signal(server, SIGCONT);
    sleep_ms(200);
    MUST(kill(worker, SIGCONT));
    sleep_ms(1200);
    assert_equal(worker_of(server), worker);
    assert_equal(restarts_of("resolver"), 0);
}

Test(responsive, a_refused_attach_needs_no_worker_and_leaves_no_record)
{
    for (const char *const *path = LIST("a", "a/b", "a/b/c", "a/b/c/d"); *path; path++)
        assert_status(PEERGATE("attach", "app", "--cgroup", served_cgroup(*path)), 0);
    stop(worker_of(server));

    const int64_t began = now_ms();
    assert_contains(PEERGATE("attach", "app", "--cgroup", served_cgroup("a/b/c/d/e")).err,
                    "nest at most");
    cr_assert_lt(now_ms() - began, PROMPT_MS);
    served_kill(server);
    served_start(NULL);
    assert_equal(attachment_count(), 4);
}

Test(responsive, a_takeover_completes_interrupted_attaches_side_by_side)
{
    struct workload *workloads[4];

    NAMESERVER_FAULT(dns, .on.name = SLOW_NAME, .drop = true);
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        const char *cgroup = served_cgroup(format("slow%zu", i));

        workloads[i] = insider_start(cgroup);
        START("attach", "slow", "--cgroup", cgroup);
    }
    assert_eventually(
        strtol(SHELL("cat state/boot-*/*.json | grep -o /slow[0-9] | wc -l").out, NULL, 10) == 4);
    served_kill(server);

    const int64_t began = now_ms();
    served_start(NULL);
    cr_assert_lt(now_ms() - began, 2 * WORKER_TIMEOUT_MS + PROMPT_MS);
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        assert_confined(workloads[i]);
}

Test(responsive, a_diagnostic_log_that_nobody_reads_holds_nothing_up)
{
    served_kill(server);
    assert_status(RUN("mkfifo", "unread"), 0);
    process_start(
        (struct command){.argv = list_join(LIST("sh", "-c", "exec \"$@\" 2<>unread", "sh"),
                                           served_arguments(LIST("-v")))});
    assert_eventually(PEERGATE("status").status == 0);

    struct workload *workload = served_workload("app", "a");
    for (int i = 0; i < 1000; i++)
        assert_answer(workload, "EAI_NONAME", "resolve n%d.example.", i);
    assert_prompt("status");
    assert_contains(SHELL("dd if=unread iflag=nonblock bs=1M count=1 status=none").out,
                    "host=n0.example");
    assert_answer(workload, "EAI_NONAME", "resolve last.example.");
    assert_eventually(
        strstr(RUN("dd", "if=unread", "iflag=nonblock", "bs=1M", "count=1").out, "found no room"));
}

Test(responsive, signals_that_come_during_a_reload_make_one_more)
{
    served_kill(server);
    server = served_start(LIST("-v"));

    const pid_t worker = stop(worker_of(server));
    for (int i = 0; i < 20; i++) {
        process_signal(server, SIGHUP);
        assert_prompt("peers");
    }
    MUST(kill(worker, SIGCONT));
    assert_reload(0);

    size_t reloads = 0;
    for (const char *at = process_errors(server); (at = strstr(at, "reload_started")); at++)
        reloads++;
    cr_assert_leq(reloads, 5);
}
