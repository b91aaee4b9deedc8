/* A bad file at the daemon's start holds back its own consumer, and no other. */
#include <sys/stat.h>

#include "e2e/support/gated.h"

E2E_SUITE(held_back);

static struct outcome attach(const char *consumer)
{
    return PEERGATE("attach", consumer, "--cgroup", served_cgroup(consumer));
}

static const char *scrape(void)
{
    return RUN("curl", "-sS", "--fail", "http://127.0.0.1:9100/metrics").out;
}

static void assert_held_back(const char *consumer, const char *why)
{
    const struct outcome outcome = attach(consumer);

    assert_status(outcome, 1);
    assert_contains(outcome.err, format("%s is held back", consumer));
    assert_contains(outcome.err, why);
    assert_equal(served_hooks(served_cgroup(consumer)), 0);
    assert_contains(PEERGATE("status").out, why);
}

Test(held_back, only_the_consumers_of_bad_files_are_until_a_reload_succeeds)
{
    const char *good = policy_allowing(LIST(WEB_NAME), NULL);

    echo_start(LAB_FAR, ECHO_PORT);
    served_policy("good", good);
    served_policy("typo", "mode: enforse\n");
    served_policy("torn", "mode: [\nconsumer: named # here\n");
    served_policy("lacking", "include: [absent.inc]\n");
    served_policy("first", format("consumer: twin\n%s", good));
    served_policy("second", format("consumer: twin\n%s", good));
    MUST(mkfifo("policies/pipe.yaml", 0600));

    struct process *daemon = served_start(NULL);
    struct workload *workload = served_workload("good", "good");
    assert_contains(process_errors(daemon), "the consumer typo is held back");
    assert_answer(workload, "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
    assert_held_back("named", "torn.yaml:");
    assert_held_back("lacking", "absent.inc");
    assert_held_back("twin", "is also in");
    assert_held_back("pipe", "pipe.yaml");

    const struct outcome doctor = PEERGATE("doctor");
    assert_status(doctor, 1);
    assert_contains(doctor.out, "typo.yaml:1:7: ");

    /* A reload is all or nothing. A restart takes each good file, and keeps what was in force. */
    served_policy("typo", good);
    assert_reload(2);
    served_kill(daemon);
    served_policy("good", "x: [");
    served_start(LIST("--metrics", "127.0.0.1:9100"));
    assert_answer(served_workload("typo", "typo"), "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
    assert_answer(workload, "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
    assert_held_back("named", "torn.yaml:");
    assert_contains(PEERGATE("status").out, "good keeps the policy last in force");
    assert_contains(PEERGATE("doctor").out, "good.yaml:");
    assert_contains(scrape(), "\npeergate_consumers_held_back 5\n");
    assert_contains(scrape(), "\npeergate_last_reload_successful 0\n");

    served_policy("good", good);
    assert_status(SHELL("cd policies; rm torn.yaml lacking.yaml second.yaml pipe.yaml"), 0);
    assert_reload(0);
    assert_lacks(PEERGATE("status").out, "mend this");
    assert_contains(scrape(), "\npeergate_consumers_held_back 0\n");
    assert_status(attach("twin"), 0);
}

Test(held_back, all_are_under_a_bad_baseline)
{
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));

    struct process *daemon = served_start(LIST("--baseline", lab_write("base.yaml", "deny: [\n")));
    assert_held_back("app", "base.yaml:2:1: ");

    lab_write("base.yaml", "deny: {hosts: [" OTHER_NAME "]}\n");
    assert_reload(0);

    struct workload *workload = served_workload("app", "app");
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);

    /* A policy that is kept takes a good baseline, and keeps it beside a stand-in without one. */
    served_policy("app", "x: [");
    served_policy("another", "x: [");
    for (const char *const *text = LIST("deny: {hosts: [" WEB_NAME "]}", "deny: [", "deny: [");
         *text; text++) {
        served_kill(daemon);
        daemon = served_start(LIST("--baseline", lab_write("base.yaml", *text)));
        assert_contains(PEERGATE("status").out, "app keeps the policy last in force");
        assert_answer(workload, "EAI_NONAME", "resolve %s", WEB_NAME);
    }
}

Test(held_back, a_bad_file_that_hides_the_default_consumer_stops_no_other)
{
    served_policy("good", policy_allowing(LIST(WEB_NAME), NULL));
    served_policy("torn", "{consumer: boxes, mode: [\n");
    served_start(LIST("--default-consumer", "boxes"));
    assert_status(attach("good"), 0);
    assert_status(attach("boxes"), 1);
}

Test(held_back, a_revocation_outlasts_a_start_with_a_bad_file_in_any_style)
{
    served_policy("team", format("consumer: web\n%s", policy_allowing(LIST(WEB_NAME), NULL)));

    const char *good = lab_read("policies/team.yaml");
    struct process *daemon = served_start(NULL);
    assert_status(PEERGATE("revoke", "--consumer", "web", WEB_NAME), 0);
    served_kill(daemon);

    served_policy("team", "{\"consumer\": \"web\", \"mode\": \"enforse\"}");
    served_start(NULL);
    assert_held_back("web", "team.yaml:");
    served_policy("team", good);
    assert_reload(0);
    echo_start(LAB_FAR, ECHO_PORT);
    cr_assert_str_neq(
        workload_ask(served_workload("web", "web"), "reach %s %d", WEB_NAME, ECHO_PORT), "ok");
}
