/* `filesystem_policy` and `process`: enforced by `run`, and refused where they cannot be. */
#include <sys/stat.h>

#include "e2e/support/e2e.h"
#include "e2e/support/served.h"
#include "e2e/support/unix.h"

E2E_SUITE(allowlist);

#define SYSTEM "/usr, /bin, /lib, /lib64, /etc, /run/lab/bin, /absent"
#define FILES(more)                                                                                \
    "filesystem_policy: {read_only: [" SYSTEM ", ro], read_write: [rw, rw/in]" more "}\n"

static void make_files(void)
{
    assert_status(SHELL("rm -rf ro rw closed; mkdir -p ro rw/in closed; for d in ro rw closed; do "
                        "echo text >$d/f; done\n"
                        "cp /bin/true closed; ln -s ../closed rw/link; chown -hR bob ro rw closed"),
                  0);
}

static struct outcome as_bob(const char *policy, const char *script)
{
    return confined_shell(format("presets: [web]\n%s", policy), script);
}

static const char *fingerprint(void)
{
    return SHELL("find ro closed -printf '%p %m %s %T@\\n' | sort").out;
}

Test(allowlist, only_what_is_listed_is_read_and_written)
{
    static const char *const refused[] = {
        "cat closed/f",
        "ls closed",
        "closed/true",
        "cat rw/link/f",
        "echo x >closed/new",
        /* The supervisor makes these calls for the command. Only Landlock stops the first. */
        "true 3<>closed/pipe",
        "echo x >>ro/f",
        "mkdir ro/new",
        "rm ro/f",
        "mv ro/f rw/g",
        "ln closed/f rw/g",
        /* Landlock alone would let these through. */
        "chmod 600 ro/f",
        "touch -c -d 2001-01-01 closed/f",
        "truncate -s 0 ro/f",
    };

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        make_files();
        MUST(mkfifo("closed/pipe", 0));
        MUST(chmod("closed/pipe", 0666));

        const char *before = fingerprint();
        const struct outcome outcome = as_bob(FILES(""), format("echo started; %s", refused[i]));
        check_text(HERE, refused[i], outcome.out, "started\n");
        cr_assert_neq(outcome.status, 0, "%s", refused[i]);
        check_text(HERE, refused[i], fingerprint(), before);
        assert_status(SHELL("rm -f rw/g"), 0);
        check_status(refused[i], as_bob("", refused[i]), 0);
    }
}

Test(allowlist, what_is_listed_works_and_so_does_the_network)
{
    make_files();

    const struct outcome outcome = as_bob(
        FILES(""), "set -e; cat ro/f; echo new >rw/in/g; ln rw/in/g rw/h; mkdir rw/d; mv rw/h "
                   "rw/d; chmod 600 rw/f\n"
                   "cat rw/d/h >/dev/null; cp /bin/true rw; rw/true; curl -sS http://" WEB_NAME);
    assert_status(outcome, 0);
    assert_text(outcome.out, "text\n" LAB_PAGE);
    assert_text(lab_read("rw/d/h"), "new\n");
}

Test(allowlist, the_working_directory_can_be_included_and_lifts_no_protection)
{
    const char *policy = FILES(", include_workdir: true") "hide: [ro/f]";

    make_files();
    assert_text(as_bob(policy, "echo x >closed/new && cat closed/new ro/f").out, "x\n");
    assert_contains(as_bob(policy, "echo x >.mcp.json").err, "WRITE_PROTECTED");
    cr_assert_not(lab_exists(".mcp.json"));
}

Test(allowlist, the_more_specific_path_wins)
{
    for (const char *const *top = LIST("include_workdir: true, read_write: [", "read_write: [/, ");
         *top; top++) {
        const char *policy =
            format("filesystem_policy: {%sro, rw/in/deep/open], read_only: [" SYSTEM
                   ", ro, rw/in/deep, closed/f]}",
                   *top);

        make_files();
        assert_status(SHELL("mkdir -p rw/in/deep/open; chown -R bob rw"), 0);
        for (const char *const *script =
                 LIST("echo x >rw/in/deep/f", "echo x >ro/f", "echo x >closed/f", "rm closed/f",
                      "mv rw/in/deep rw/old", "mv rw/in rw/old");
             *script; script++)
            check_text(HERE, *script, as_bob(policy, format("%s || echo no", *script)).out, "no\n");
        assert_text(as_bob(policy, "echo x >rw/in/deep/open/f; echo y >rw/g; ln rw/g rw/in; "
                                   "cat rw/in/deep/open/f rw/in/g ro/f closed/f")
                        .out,
                    "x\ny\ntext\ntext\n");
    }
}

Test(allowlist, shared_memory_and_terminals_work_and_are_the_commands_own)
{
    const char *script =
        "ls /dev/shm /dev/pts; /usr/bin/python3 -c 'import multiprocessing, os, pty\n"
        "multiprocessing.Lock(); print(os.ttyname(pty.openpty()[1]))'";
    const char *other = format("/dev/shm/peergate-test-%d", getpid());

    make_files();
    lab_write(other, "");

    const struct outcome own = as_bob(FILES(""), script);
    const struct outcome shared =
        as_bob("filesystem_policy: {read_only: [/], read_write: [/dev/shm]}", script);
    MUST(unlink(other));
    assert_text(own.out, "/dev/pts:\nptmx\n\n/dev/shm:\n/dev/pts/0\n");
    assert_contains(shared.out, "peergate-test-");
}

Test(allowlist, what_is_left_out_is_named)
{
    const struct outcome bare = as_bob("filesystem_policy: {include_workdir: true}", "true");
    assert_status(bare, 126);
    assert_contains(bare.err, "read_only: [/usr");

    const struct outcome missing =
        as_bob("filesystem_policy: {include_workdir: true, read_only: [" SYSTEM
               ", later], read_write: [/nowhere]}",
               "ls /var");
    assert_contains(missing.err, "leaves out /nowhere");
    assert_contains(missing.err, "leaves out later");
    assert_lacks(missing.err, "/absent");
    assert_contains(missing.err, "list it in filesystem_policy");
}

Test(allowlist, what_cannot_be_enforced_does_not_start)
{
    const char *policy = lab_write("p.yaml", FILES(""));

    make_files();

    const struct outcome without = process_run(
        (struct command){.argv = LIST("peergate", "run", "-p", policy, "--", "touch", "rw/started"),
                         .prepare = pretend_no_landlock});
    assert_status(without, 125);
    assert_contains(without.err, "filesystem_policy takes Landlock");

    const struct outcome missing =
        as_bob(FILES("") "landlock: {compatibility: hard_requirement}", "touch rw/started");
    assert_status(missing, 125);
    assert_contains(missing.err, "/absent");
    cr_assert_not(lab_exists("rw/started"));
}

static struct outcome run_as(const char *invoker, const char *process, const char *const *flags)
{
    const char *const *run =
        LIST("peergate", "run", "-p", lab_write("p.yaml", format("process: {%s}", process)));

    return process_run((struct command){
        .argv = list_join(list_join(run, flags),
                          LIST("--", "sh", "-c", "echo $(id -un) $(id -gn) $HOME")),
        .user = invoker});
}

Test(allowlist, process_names_the_user_and_the_group_but_gives_no_root)
{
    assert_text(run_as("alice", "run_as_user: bob", NULL).out, "bob bob /run/lab/home/bob\n");
    assert_text(run_as(NULL, "run_as_user: 60602, run_as_group: crew", NULL).out,
                "bob crew /run/lab/home/bob\n");
    assert_text(run_as("alice", "run_as_group: crew", NULL).out,
                "alice crew /run/lab/home/alice\n");
    assert_status(run_as(NULL, "run_as_user: bob", LIST("--user", "bob")), 0);

    assert_contains(run_as(NULL, "run_as_user: bob", LIST("--user", "alice")).err, "--user");
    assert_status(run_as(NULL, "run_as_group: crew", LIST("--user", "bob:bob")), 125);
    assert_status(run_as(NULL, "run_as_user: nobody-here", NULL), 125);
    assert_status(run_as("alice", "run_as_user: root", NULL), 125);
    assert_status(run_as("alice", "run_as_group: 0", NULL), 125);
}

Test(allowlist, a_reload_cannot_change_what_was_set_at_the_start)
{
    struct workload *workload = workload_start("presets: [npm]\nhide: [a]", NULL);
    const char *reload = format("peergate reload --run %d", process_pid(workload->process));

    for (const char *const *more = LIST(FILES(""), "process: {run_as_user: bob}"); *more; more++) {
        lab_write("run1/workload.yaml", format("presets: [npm]\nhide: [a]\n%s", *more));
        assert_contains(SHELL(reload).err, "takes a new run");
    }
    lab_write("run1/workload.yaml", "presets: [npm]\nhide: [a, b]");
    assert_contains(SHELL(reload).err, "takes a new run");
    lab_write("run1/workload.yaml", "presets: [pypi]\nhide: [a]\nwritable: [b]");
    assert_status(SHELL(reload), 0);
}

Test(allowlist, a_daemon_refuses_it_and_still_opens_what_an_earlier_release_stored)
{
    const char *policy = policy_allowing(LIST(WEB_NAME), "#filesystem_policy: {any: thing}");

    served_policy("web", policy);

    struct process *daemon = served_start(NULL);
    struct workload *workload = served_workload("web", "app");
    for (const char *const *more = LIST(FILES(""), "process: {run_as_user: bob}"); *more; more++) {
        served_policy("web", policy_allowing(LIST(WEB_NAME), *more));
        assert_contains(PEERGATE("reload").err, "only by peergate run");
    }

    /* The stored text is in hex. This takes the # from "#files". */
    served_kill(daemon);
    assert_status(SHELL("grep -q 2366696c6573 state/boot-*/policies.json\n"
                        "sed -i s/2366696c6573/66696c6573/ state/boot-*/policies.json"),
                  0);
    assert_contains(process_errors(served_start(NULL)), "last in force");
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);
    assert_answer(workload, "EAI_NONAME", "resolve %s", OTHER_NAME);
}
