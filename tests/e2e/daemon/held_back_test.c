/* A bad file at the daemon's start holds back its own consumer, and no other. */
#include <sys/stat.h>

#include "e2e/support/gated.h"

E2E_SUITE(held_back);

static struct outcome attach(const char *consumer)
{
    return PEERGATE("attach", consumer, "--cgroup", served_cgroup(consumer));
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

    /* A reload is all or nothing, and so is a takeover. */
    served_policy("typo", good);
    assert_reload(2);
    served_kill(daemon);
    served_start(NULL);
    assert_held_back("typo", "typo.yaml:1:7: ");

    assert_status(SHELL("cd policies; rm torn.yaml lacking.yaml second.yaml pipe.yaml"), 0);
    assert_reload(0);
    assert_lacks(PEERGATE("status").out, "held back");
    assert_answer(served_workload("typo", "typo"), "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
}

Test(held_back, all_are_under_a_bad_baseline)
{
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));
    served_start(LIST("--baseline", lab_write("base.yaml", "deny: [\n")));
    assert_held_back("app", "base.yaml:2:1: ");

    lab_write("base.yaml", "deny: {hosts: [" OTHER_NAME "]}\n");
    assert_reload(0);
    assert_status(attach("app"), 0);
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
