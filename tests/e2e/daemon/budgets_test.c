/* One attachment's storm is summed up exactly, and costs its neighbour no event. */
#include <signal.h>

#include "e2e/support/gated.h"

enum {
    DENIALS = 30
};

E2E_SUITE(budgets);

static void be_denied(struct workload *quiet, int round)
{
    for (int i = 1; i <= DENIALS; i++) {
        assert_answer(quiet, "EPERM", "tcp 93.185.%d.%d 80", round, i);
        assert_answer(quiet, "EAI_NONAME", "resolve n%d.r%d.example. 4", i, round);
    }
}

static int64_t logged(const char *consumer, const char *layer)
{
    return events_total(lab_path(SERVED_LOG),
                        LIST("consumer", consumer, "layer", layer, "verdict", "deny"));
}

Test(budgets, a_storm_is_summed_and_a_neighbour_loses_nothing_even_while_nobody_reads)
{
    served_policy("loud", policy_allowing(LIST(WEB_NAME), NULL));
    served_policy("busy", "network_policies:\n  far:\n    trust: configured_service\n"
                          "    exceptions: [{cidr: 172.16.0.0/12}]\n"
                          "    endpoints: [{host: 172.16.0.0/12, port: 9, protocol: udp}]\n");
    served_policy("quiet", policy_allowing(LIST(WEB_NAME), NULL));

    struct process *daemon = served_start(NULL);
    struct workload *loud = served_workload("loud", "loud");
    struct workload *quiet = served_workload("quiet", "quiet");
    struct workload *busy = served_workload("busy", "busy");

    process_write(loud->process, "spray 50000 9\n");
    be_denied(quiet, 1);
    assert_text(process_read_line(loud->process), "50000 refused");

    /* More than the ring and the resolver's queue hold. */
    process_signal(daemon, SIGSTOP);
    assert_answer(loud, "70000 refused", "spray 70000 9");
    assert_answer(loud, "0 answered, 0 failed, 5000 refused", "flood %s 0 5000 no.example",
                  DNSMASQ_V4);
    assert_answer(busy, "0 refused", "spray 30000 9");
    assert_answer(busy, "EPERM", "tcp 93.185.0.1 80");
    be_denied(quiet, 2);
    process_signal(daemon, SIGCONT);

    assert_logged("consumer", "quiet", "host", "n30.r2.example");
    assert_contains(PEERGATE("events").out, "93.185.1.30 ");

    /* The next daemon reports what was summed meanwhile, and nothing twice. */
    process_signal(daemon, SIGTERM);
    assert_status(process_wait(daemon), 0);
    assert_answer(loud, "20000 refused", "spray 20000 9");
    daemon = served_start(NULL);
    process_signal(daemon, SIGTERM);
    assert_status(process_wait(daemon), 0);

    assert_equal(logged("loud", "connect"), 140000);
    assert_equal(logged("loud", "dns"), 5000);
    assert_equal(events_count(lab_path(SERVED_LOG), LIST("consumer", "quiet", "verdict", "deny")),
                 4 * DENIALS);
    assert_equal(events_count(lab_path(SERVED_LOG), LIST("consumer", "quiet", "summed", "true")),
                 0);
    assert_logged("consumer", "loud", "reason", "PEER_NOT_APPROVED", "summed", "true");
    assert_equal(events_total(lab_path(SERVED_LOG), LIST("consumer", "busy", "verdict", "allow")),
                 30000);
    assert_logged("consumer", "busy", "verdict", "allow", "summed", "true");
    assert_logged("consumer", "busy", "verdict", "deny", "address", "93.185.0.1");
    cr_assert_lt(strlen(lab_read(SERVED_LOG)), 2 << 20);
}
