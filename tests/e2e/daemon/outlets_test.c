/* The log on standard output, in the journal, and as OCSF. */
#include <signal.h>

#include "e2e/support/e2e.h"
#include "e2e/support/served.h"

E2E_SUITE(outlets);

/* With a namespace, it leaves the kernel's log and its auditing alone. */
static struct process *start_journald(void)
{
    struct process *journald = process_start((struct command){
        .argv =
            LIST("sh", "-ec",
                 "sysctl -q net.unix.max_dgram_qlen=10\n"
                 "mkdir -p /run/systemd/journal /run/systemd/journald@lab.conf.d\n"
                 "printf '[Journal]\\nStorage=volatile\\n' "
                 ">/run/systemd/journald@lab.conf.d/lab.conf\n"
                 "test -s /etc/machine-id || printf '%032d\\n' 1 >/etc/machine-id\n"
                 "RUNTIME_DIRECTORY=/run/systemd/journal exec /lib/systemd/systemd-journald lab")});

    assert_eventually(lab_exists("/run/systemd/journal/socket"));
    return journald;
}

static const char *journal(const char *match)
{
    return RUN("journalctl", "-q", "--namespace", "lab", "-o", "cat", match).out;
}

Test(outlets, the_journal_gets_fields_and_is_never_waited_for)
{
    const struct outcome without = PEERGATE("run", "--preset", "web", "--log", "journald", "true");
    assert_status(without, 125);
    assert_contains(without.err, "/run/systemd/journal/socket");

    struct process *journald = start_journald();
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));
    served_start(LIST("--log", "journald"));

    struct workload *workload = served_workload("app", "app.service");
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
    assert_eventually(strstr(journal("PEERGATE_UNIT=app.service"), OTHER_V4));
    assert_contains(journal("PEERGATE_PORT=" ECHO_PORT_TEXT), OTHER_V4);
    assert_contains(journal("PRIORITY=4"), "\"verdict\":\"deny\"");

    process_signal(journald, SIGSTOP);
    assert_answer(workload, "0 answered, 0 failed, 30 refused", "flood %s 0 30 no.example",
                  DNSMASQ_V4);
    assert_status(PEERGATE("status"), 0);
    process_signal(journald, SIGCONT);
    assert_eventually(workload_ask(workload, "resolve " OTHER_NAME) &&
                      journal("PEERGATE_REASON=EVENTS_LOST")[0]);
}

Test(outlets, standard_output_takes_ocsf_which_replay_and_learn_read)
{
    lab_write("none.yaml", "consumer: app\nmode: audit\n");

    const struct outcome run = PEERGATE("run", "-p", "none.yaml", "--log", "-", "--log-format",
                                        "ocsf", "curl", "-so/dev/null", WEB_NAME);
    assert_status(run, 0);
    lab_write("ocsf.log", run.out);
    cr_assert(events_count(lab_path("ocsf.log"), LIST("class_uid", "4003", "action_id", "3")) > 0);
    cr_assert(!lab_exists("-"));

    assert_status(PEERGATE("learn", "--from-log", "ocsf.log", "-o", "learned.yaml"), 0);
    assert_contains(lab_read("learned.yaml"), WEB_NAME);
    assert_contains(PEERGATE("replay", "-p", "learned.yaml", "ocsf.log").out, "-> allow");
    assert_contains(PEERGATE("run", "--log-format", "cef", "true").err, "json or ocsf");
}
