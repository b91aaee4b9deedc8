/*
 * A daemon takes over what the last release left. format-1/approved_peers.hex has each key and
 * value that commit 7399ae3 wrote under POLICY, after lookups of ALIAS_NAME and then of WEB_NAME.
 * The JSON files there are its state for one consumer, which allows WEB_NAME on ECHO_PORT.
 */
#include <bpf/bpf.h>
#include <openssl/crypto.h>
#include <sys/stat.h>

#include "e2e/support/gated.h"
#include "util/clock.h"

#define PINS "/sys/fs/bpf/peergate/daemon"
#define POLICY                                                                                     \
    POLICY_OF("{host: '*.lab.example', port: 443}, {host: '*.lab.example', port: 444, "            \
              "verify_name: true}")

E2E_SUITE(upgrade);

/* Pins an empty hash map in place of one of the daemon's, as another build would have made it. */
static int replace_map(const char *name, uint32_t key_size, uint32_t value_size, uint32_t capacity)
{
    const struct bpf_map_create_opts options = {.sz = sizeof(options),
                                                .map_flags = BPF_F_NO_PREALLOC};
    const int map =
        MUST(bpf_map_create(BPF_MAP_TYPE_HASH, name, key_size, value_size, capacity, &options));

    unlink(format(PINS "/%s", name));
    MUST(bpf_obj_pin(map, format(PINS "/%s", name)));
    return map;
}

/* The cgroup and the clock are all that differs from one boot to the next. */
static void write_released_approvals(const char *cgroup)
{
    AUTO_FCLOSE FILE *file =
        fopen(lab_source("tests/e2e/daemon/format-1/approved_peers.hex"), "re");
    AUTO_CLOSE int map = replace_map("approved_peers", 32, 168, 1 << 21);
    char key_text[65];
    char value_text[337];
    uint64_t key[4];
    uint64_t value[21];
    struct stat folder;

    MUST(stat(cgroup, &folder));
    while (fscanf(file, "%64s %336s", key_text, value_text) == 2) {
        cr_assert(OPENSSL_hexstr2buf_ex((uint8_t *)key, sizeof(key), NULL, key_text, '\0') &&
                  OPENSSL_hexstr2buf_ex((uint8_t *)value, sizeof(value), NULL, value_text, '\0'));
        key[0] = folder.st_ino;
        value[0] = clock_now() + 600 * NS_PER_SECOND;
        MUST(bpf_map_update_elem(map, key, value, BPF_NOEXIST));
    }
}

Test(upgrade, the_approvals_of_format_1_pass_the_name_check_with_no_new_lookup)
{
    served_policy("app", POLICY);

    struct process *daemon = served_start(NULL);
    struct workload *workload = served_workload("app", "a");

    served_kill(daemon);
    write_released_approvals(served_cgroup("a"));
    assert_status(SHELL("cd " PINS "; rm approved_names hellos; ln -sfn 1 format; cd -; "
                        "sed -Ei 's/\"layout\":2/\"layout\":1/; "
                        "s/\"(approved_names|hellos)\":[0-9]+,//g' state/*/maps.json"),
                  0);
    close(replace_map("approved_peers_next", 32, 424, 1)); /* as a crash would leave it */
    served_start(NULL);

    assert_contains(RUN("bpftool", "map", "dump", "pinned", PINS "/approved_peers").out,
                    "\"consumer\": \"app\"");
    assert_text(SHELL("readlink " PINS "/format").out, "2\n");
    for (uint16_t port = 443; port <= 444; port++)
        for (const char *const *name = LIST(WEB_NAME, ALIAS_NAME, OTHER_NAME); *name; name++)
            cr_assert_eq(CALL(workload, TLS_HTTP1, .name = *name, .address = WEB_V4, .port = port,
                              .may_fail = true)
                             ->is_secure,
                         strcmp(*name, OTHER_NAME) != 0, "%s on port %u", *name, port);
    assert_equal(served_map_size("approved_peers"), 4);
    assert_lacks(lab_read(LAB_QUERY_LOG), "lab.example");
}

Test(upgrade, the_state_files_of_format_1_are_taken_over_and_stay_in_force)
{
    const char *released = lab_source("tests/e2e/daemon/format-1");
    struct stat folder;

    echo_start(LAB_FAR, ECHO_PORT);
    served_policy("app", POLICY);

    struct process *daemon = served_start(NULL);
    struct workload *workload = served_workload("app", "a");

    served_kill(daemon);
    MUST(stat(served_cgroup("a"), &folder));
    assert_status(
        SHELL(format("cd state/boot-*; cp %s/policies.json .; "
                     "sed -E 's|/sys/fs/[^\"]*|%s|; s|(cgroup_id\":)[0-9]+|\\1%lu|' "
                     "%s/attachment.json >attachment-%lu.json; "
                     "sed -i 's/\"format\":2/\"format\":1/' maps.json",
                     released, served_cgroup("a"), folder.st_ino, released, folder.st_ino)),
        0);
    served_policy("app", "broken: [");

    assert_contains(process_errors(served_start(NULL)), "attachments: 1");
    assert_answer(workload, "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
    assert_contains(workload_ask(workload, "resolve " OTHER_NAME), "EAI_");
    assert_contains(SHELL("cat state/*/policies.json").out, "\"format\":2");
}

Test(upgrade, maps_of_other_sizes_are_taken_over_and_an_unknown_layout_is_named)
{
    echo_start(LAB_FAR, ECHO_PORT);
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));

    struct process *daemon = served_start(NULL);
    struct workload *workload = served_workload("app", "a");

    served_kill(daemon);
    close(replace_map("reprieves", 32, 1, 8));

    const struct outcome refusal = process_run((struct command){.argv = served_arguments(NULL)});
    assert_status(refusal, 1);
    assert_contains(refusal.err, "another build made " PINS "/reprieves");
    assert_lacks(refusal.err, "Linux");

    close(replace_map("reprieves", 24, 1, 8));
    close(replace_map("listeners", 16, 64, 1 << 16));
    close(replace_map("approved_peers", 32, 424, 1));
    served_start(NULL);
    assert_answer(workload, "ok", "reach %s %d", WEB_NAME, ECHO_PORT);
    assert_equal(served_map_size("approved_peers"), 4); /* two addresses, TCP and UDP */
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
}
