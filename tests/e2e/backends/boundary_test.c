/* What `peergate serve` refuses. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "e2e/backends/requests.h"
#include "e2e/support/e2e.h"
#include "e2e/support/served.h"
#include "e2e/support/users_daemon.h"

E2E_SUITE(boundary);

static void as_user(uid_t user, void (*act)(void))
{
    const pid_t child = MUST(fork());
    int status = -1;

    if (child == 0) {
        MUST(setgroups(0, NULL));
        MUST(setresgid(user, user, user));
        MUST(setresuid(user, user, user));
        MUST(prctl(PR_SET_DUMPABLE, 1));
        act();
        _exit(EXIT_SUCCESS);
    }
    MUST(waitpid(child, &status, 0));
    assert_equal(status, 0);
}

Test(boundary, only_the_sender_is_moved_and_only_downwards_and_without_set_uid_programs)
{
    const struct workload *alice = WORKLOAD(.unconfined = true, .command.user = "alice");

    users_daemon_start();
    bystander = alice->probe_pid;
    as_user(LAB_BOB, ask_to_move_others);
    as_user(LAB_BOB, connect_from_a_user_namespace);
    as_user(LAB_BOB, enter_and_find_no_network);

    MUST(chown(format("%s/cgroup.procs", served_cgroup("own")), LAB_BOB, 0));
    MUST(chown(format("%s/cgroup.procs", lab_cgroup()), LAB_BOB, 0));
    as_user(LAB_BOB, ask_from_another_cgroup);
}

Test(boundary, a_user_learns_and_ends_nothing_outside_their_cgroup)
{
    struct workload *alice = WORKLOAD(.unconfined = true, .command.user = "alice");
    struct workload *root = workload_start(policy_allowing(LIST(WEB_NAME), ""), NULL);

    users_daemon_start();
    echo_start(LAB_FAR, ECHO_PORT);
    assert_answer(alice, "ok", "open 0 tcp %s %d", WEB_V4, ECHO_PORT);
    find_alices_socket(format("/sys/fs/bpf/peergate/run-%d/sockets", process_pid(root->process)));
    as_user(LAB_BOB, ask_about_alices_socket);
    assert_answer(alice, "ok", "use 0");
    as_user(LAB_BOB, send_bad_requests);
    as_user(LAB_BOB, read_what_the_tracker_wrote);

    find_roots_listeners(
        format("/sys/fs/bpf/peergate/run-%d/listeners", process_pid(root->process)));
    as_user(LAB_BOB, steer_to_roots_resolver);
    assert_answer(root, "EPERM", "tcp %s %d", WEB_V4, ECHO_PORT);
    assert_answer(root, "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
}

Test(boundary, one_users_quota_is_not_anothers)
{
    users_daemon_start();
    as_user(LAB_BOB, fill_the_quota);
    as_user(LAB_BOB, find_the_quota_full);
    as_user(LAB_ALICE, connect_once);
}

Test(boundary, a_firewall_that_the_hooks_would_override_stays)
{
    const struct bpf_insn pass[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1},
                                    {.code = BPF_JMP | BPF_EXIT}};
    const char *cgroup = served_cgroup("walled");
    const int program =
        MUST(bpf_prog_load(BPF_PROG_TYPE_CGROUP_SKB, NULL, "GPL", pass, COUNT_OF(pass), NULL));

    users_daemon_start();
    MUST(bpf_prog_attach(program, MUST(open(cgroup, O_RDONLY | O_CLOEXEC)), BPF_CGROUP_INET_EGRESS,
                         BPF_F_ALLOW_OVERRIDE));
    cgroup_move(cgroup, getpid());
    as_user(LAB_BOB, create_below_an_overridable_program);
    cgroup_move(lab_cgroup(), getpid());
}

/* Such as one of the 65,536 that /etc/subuid gives a user. */
Test(boundary, a_uid_without_an_account_has_no_quota)
{
    const uid_t subordinate = 1234567;

    users_daemon_start();
    as_user(subordinate, find_no_account);
    cr_assert_not(lab_exists(format("/run/peergate/slots/%u-0", subordinate)));
}

Test(boundary, a_user_cannot_keep_many_of_roots_descriptors_in_flight)
{
    users_daemon_start();
    as_user(LAB_BOB, leave_descriptors_unread);
}

static long last_pid(void)
{
    return strtol(lab_read("/proc/sys/kernel/ns_last_pid"), NULL, 10);
}

Test(boundary, a_flood_of_connections_does_not_cost_the_next_user_a_process_for_each)
{
    struct process *daemon = users_daemon_start();
    const long before = last_pid();

    process_signal(daemon, SIGSTOP);
    as_user(LAB_BOB, queue_connections);
    process_signal(daemon, SIGCONT);
    as_user(LAB_ALICE, connect_once);
    cr_assert_lt(last_pid() - before, QUEUED_CONNECTIONS / 2);
}

Test(boundary, a_users_hook_hides_no_long_route_from_an_attachment_above)
{
    const char *cgroup = served_cgroup("above");

    users_daemon_start();
    served_policy("above", "{}");
    served_start(NULL);
    as_user(LAB_BOB, find_a_long_route_passed);
    assert_status(PEERGATE("attach", "above", "--cgroup", cgroup), 0);
    cgroup_move(cgroup, getpid());
    as_user(LAB_BOB, find_a_long_route_refused);
    cgroup_move(lab_cgroup(), getpid());
}
