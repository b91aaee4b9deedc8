/* As whom a command runs, and what it keeps of its caller. */
#include "e2e/support/e2e.h"

E2E_SUITE(user);

#define ALICE_ID "uid=60601(alice) gid=60601(alice) groups=60601(alice),60600(crew)\n"

static struct outcome as(const char *user, const char *script)
{
    return process_run((struct command){.argv = LIST("bash", "-c", script), .user = user});
}

Test(user, under_sudo_the_command_runs_as_the_caller_in_their_home)
{
    const struct outcome outcome = as(
        "alice",
        "sudo peergate run --preset=web -- sh -c 'id; echo $HOME $USER $LOGNAME ${SUDO_UID-none}'");

    assert_status(outcome, 0);
    assert_text(outcome.out, ALICE_ID "/run/lab/home/alice alice alice none\n");
    assert_text(outcome.err, "");
}

Test(user, without_root_it_goes_through_sudo_and_the_environment_is_unchanged)
{
    const struct outcome outcome = as(
        "alice",
        "export TOKEN=$'two\\nlines' LD_LIBRARY_PATH=/nowhere PATH=$PWD:$PATH;"
        "env -0 | grep -zv ^_= >expected; peergate run --preset=web -- env -0 | grep -zv ^_= >got;"
        "cmp expected got && grep -c TOKEN got");

    assert_status(outcome, 0);
    assert_text(outcome.out, "1\n");
}

Test(user, the_callers_path_umask_directory_and_descriptors_survive_sudo)
{
    lab_write("bin/mine", "#!/bin/sh\numask; pwd; cat <&7\n");
    assert_status(RUN("chmod", "755", "bin/mine"), 0);

    const struct outcome outcome = as("alice", "umask 002; PATH=$PWD/bin:$PATH peergate run "
                                               "-p <(echo 'mode: block') -- mine 7<<<seven");
    assert_status(outcome, 0);
    assert_text(outcome.out, format("0002\n%s\nseven\n", getcwd(NULL, 0)));
}

Test(user, the_callers_present_groups_count_and_not_the_databases)
{
    const struct outcome outcome = RUN("setpriv", "--reuid=alice", "--regid=alice", "--groups=4242",
                                       "peergate", "run", "--preset=web", "--", "id", "-G");

    assert_status(outcome, 0);
    assert_text(outcome.out, "60601 4242\n");
}

Test(user, the_environment_is_on_no_command_line_and_nothing_stays_behind)
{
    const struct outcome outcome = as(
        "alice",
        "export TOKEN=sec''ret; peergate run --preset=web -- ps -eo args; pgrep -r R,S peergate");

    assert_contains(outcome.out, "sudo");
    assert_lacks(outcome.out, "secret");
    assert_status(outcome, 1);
}

Test(user, another_users_process_cannot_be_named_as_the_caller)
{
    const pid_t victim = WORKLOAD(.unconfined = true, .command.user = "bob")->probe_pid;
    const struct outcome outcome =
        as("alice", format("sudo peergate run --preset=web --caller %d -- env", victim));

    assert_status(outcome, 125);
    assert_text(outcome.out, "");
    cr_assert(lab_exists(format("/proc/%d/fd/0", victim)));
}

Test(user, a_user_without_sudo_starts_nothing_as_root)
{
    assert_status(
        as("bob", "setsid -w peergate run --backend kernel --preset=web -- touch started"), 125);
    cr_assert_not(lab_exists("started"));
    assert_eventually(RUN("pgrep", "-r", "R,S", "peergate").status == 1);
}

Test(user, the_user_option_takes_names_and_numbers)
{
    assert_text(PEERGATE("run", "--preset=web", "--user", "alice", "--", "id").out, ALICE_ID);
    assert_text(PEERGATE("run", "--preset=web", "--user", "4000:crew", "--", "id").out,
                "uid=4000 gid=60600(crew) groups=60600(crew)\n");
    assert_text(
        as("alice", "peergate run --preset=web --user bob -- sh -c 'id -un; echo $HOME'").out,
        "bob\n/run/lab/home/bob\n");

    const struct outcome unknown =
        PEERGATE("run", "--preset=web", "--user", "nobody-here", "--", "true");
    assert_status(unknown, 125);
    assert_text(unknown.err, "peergate: there is no user 'nobody-here'\n");
}

Test(user, files_are_opened_with_the_callers_rights)
{
    assert_status(SHELL("echo 'mode: block' >root.yaml; chmod 600 root.yaml; mkdir -m 755 roots"),
                  0);

    const struct outcome policy = as("alice", "sudo peergate run -p root.yaml -- true");
    assert_status(policy, 125);
    assert_contains(policy.err, "Permission denied");

    assert_status(as("alice", "sudo peergate run --preset=web --log roots/log -- true"), 125);
    cr_assert_not(lab_exists("roots/log"));

    assert_text(
        as("alice", "sudo peergate run --preset=web --log mine -- true; stat -c %U mine").out,
        "alice\n");
}
