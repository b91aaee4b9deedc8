/* The daemon's file of trust records is never lost or reset, and without it nothing is trusted. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "e2e/support/programs.h"

#define STORE   "state/trust.json"
#define DAMAGED "TRUST_STORE_DAMAGED"

static const char *tool;
static const char *pinned;
static const char *policy;

static void enter(void)
{
    programs_enter();
    tool = program_make("bin/tool");
    pinned = program_make("pinned");
    policy = policy_serving("binaries: [{path_patterns: ['%s'], trust_new: true},"
                            " {path: %s, sha256: '%s'}]",
                            lab_path("bin/*"), pinned, program_sha256(pinned));
}

TestSuite(store, .init = enter, .fini = lab_leave, .timeout = 120);

static void assert_store_is_whole(void)
{
    const json_t *store = json_load_file(STORE, 0, NULL);

    assert_text(event_field(store, "format"), "2");
    assert_contains(lab_read(STORE), program_sha256(tool));
}

static void replace_tool(void)
{
    MUST(rename(program_make("next"), tool));
}

Test(store, a_damaged_one_is_reported_kept_and_trusts_only_pins)
{
    struct workload *first = CONFINE(UNDER_ATTACH, policy);
    struct process *server = confined_peergate();

    assert_start_served(first, tool);
    assert_store_is_whole();
    assert_lacks(PEERGATE("doctor").out, "trust.json");

    const char *whole = lab_read(STORE);
    const char *const *damages =
        LIST("", format("%.*s", (int)strlen(whole) / 2, whole), "[]", "{\"format\": 3}");
    for (; *damages; damages++) {
        served_kill(server);
        lab_write(STORE, *damages);
        server = served_start(NULL);
        assert_contains(process_errors(server), "trust.json");
        assert_contains(PEERGATE("doctor").out, "trust.json");

        assert_start_refused(first, program_make("bin/new"), DAMAGED);
        assert_start_served(first, pinned);
        cr_assert_neq(PEERGATE("trust", tool).status, 0);
        PEERGATE("reload");
        assert_text(lab_read(STORE), *damages);
    }

    lab_write(STORE, whole);
    assert_reload(0);
    assert_lacks(PEERGATE("doctor").out, "trust.json");
    assert_start_served(first, tool);
    replace_tool();
    assert_start_refused(first, tool, "BINARY_CHANGED");
}

Test(store, a_damaged_one_also_denies_what_the_last_daemon_had_accepted)
{
    struct workload *first = CONFINE(UNDER_ATTACH, policy);

    assert_start_served(first, tool);
    served_kill(confined_peergate());
    lab_write(STORE, "not JSON");
    served_start(NULL);
    assert_start_refused(first, tool, DAMAGED);
}

Test(store, removing_a_damaged_one_begins_afresh)
{
    MUST(mkdir("state", 0700));
    lab_write(STORE, "not JSON");

    struct workload *first = CONFINE(UNDER_ATTACH, policy);
    assert_start_refused(first, tool, DAMAGED);
    MUST(unlink(STORE));
    assert_reload(0);
    assert_start_served(first, tool);
    assert_store_is_whole();
}

Test(store, a_disk_that_refuses_writes_denies_the_new_executable_and_loses_no_record)
{
    const char *second = program_make("bin/second");

    MUST(mkdir("state", 0700));
    MUST(mount("state", "state", "tmpfs", 0, "size=256k,mode=700"));

    struct workload *first = CONFINE(UNDER_ATTACH, policy);
    assert_start_served(first, tool);

    const char *before = lab_read(STORE);
    MUST(mount(NULL, "state", NULL, MS_REMOUNT | MS_RDONLY, NULL));
    assert_start_refused(first, second, DAMAGED);
    assert_start_served(first, tool);
    assert_status(PEERGATE("trust", second), 1);
    assert_text(lab_read(STORE), before);

    MUST(mount(NULL, "state", NULL, MS_REMOUNT, NULL));
    assert_reload(0);
    assert_start_served(first, second);
    assert_store_is_whole();
}

Test(store, a_daemon_that_is_killed_while_it_records_loses_none_that_it_acted_on)
{
    const char *paths[200];
    struct workload *first = CONFINE(UNDER_ATTACH, policy);
    struct workload *loop = program_fork(first);

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        paths[i] = program_make(format("bin/%03zu", i));
    assert_start_served(first, tool);
    assert_answer(loop, "ok", "script %s",
                  lab_write("loop.sh", "for program in bin/[0-9]*; do\n"
                                       "    $program tcp 93.185.0.200 " ECHO_PORT_TEXT "\n"
                                       "done\n"));
    for (int i = 0; i < 20; i++)
        assert_text(process_read_line(loop->process), "ok");
    served_kill(confined_peergate());

    const size_t served = echo_connections(programs_echo(), "93.185.0.200");
    for (size_t i = 0; i < served; i++)
        assert_contains(lab_read(STORE), paths[i]);

    assert_lacks(process_errors(served_start(NULL)), "trust.json");
    replace_tool();
    assert_start_refused(first, tool, "BINARY_CHANGED");
}
