/* What every back end must enforce for a user without root. Each test runs on each of them. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/stat.h>

#include "e2e/support/keyed.h"
#include "e2e/support/rootless.h"
#include "e2e/support/unix.h"
#include "util/paths.h"

E2E_SUITE(every);

#define TEST_ON(backend, suffix, name)                                                             \
    Test(every, name##_on_##suffix)                                                                \
    {                                                                                              \
        name(backend);                                                                             \
    }
#define TEST_ON_EACH(name)                                                                         \
    static void name(enum rootless backend);                                                       \
    TEST_ON(ON_DAEMON, daemon, name)                                                               \
    TEST_ON(ON_NAMESPACE, namespace, name)                                                         \
    TEST_ON(ON_PROXY, proxy, name)                                                                 \
    static void name(enum rootless backend)

#define WEB_ENDPOINTS "{host: " WEB_NAME ", port: 80}, {host: " WEB_NAME ", port: 443}"
#define WEB_POLICY    POLICY_OF(WEB_ENDPOINTS)
#define CURL          "curl -fsS -m 15 --cacert " LAB_CA " "
#define GOT_PAGE      LAB_PAGE "[0]"

static void assert_fails(struct process *shell, const char *script)
{
    const char *output = rootless_ask(shell, script);

    cr_assert_null(strstr(output, "[0]"), "`%s` worked:\n%s", script, output);
}

TEST_ON_EACH(only_what_the_policy_allows_arrives)
{
    static const struct {
        const char *request;
        struct packets arrival;
        const char *reason; /* NULL where that depends on the back end */
    } denied[] = {
        {"-4 http://" OTHER_NAME, {.to = OTHER_V4}, "HOST_NOT_ALLOWED"},
        {"https://" ONLY_V6_NAME, {.to = ONLY_V6}, "HOST_NOT_ALLOWED"},
        {"https://" WEB_NAME ":444", {.port = 444}, "PORT_FORBIDDEN"},
        {"http://" ONLY_V4, {.to = ONLY_V4}, NULL},
        {"http://[" OTHER_V6 "]", {.to = OTHER_V6}, NULL},
        {"http://" PRIVATE_V4, {.to = PRIVATE_V4}, NULL},
        {"--connect-to ::" WEB_NAME " https://" OTHER_NAME,
         {.port = 443, .payload = OTHER_NAME},
         NULL},
    };
    struct wire *wire = wire_start();
    struct process *shell = rootless_start(
        backend, POLICY_OF(WEB_ENDPOINTS ", {host: \"*.lab.example\", port: 8080}"), NULL);

    assert_text(rootless_ask(shell, CURL "http://" WEB_NAME), GOT_PAGE);
    assert_text(rootless_ask(shell, CURL "https://" WEB_NAME), GOT_PAGE);

    /* The wildcard matches it, but its answer is private. */
    assert_fails(shell, CURL "http://" PRIVATE_NAME ":8080");
    assert_equal(WIRE_COUNT(wire, .port = 8080), 0);
    process_finish(shell);

    shell = rootless_start(backend, WEB_POLICY, LIST("--fail-on-deny"));
    for (size_t i = 0; i < COUNT_OF(denied); i++) {
        const char *request = format(CURL "%s", denied[i].request);

        assert_fails(shell, request);
        cr_assert_eq(wire_count(wire, denied[i].arrival), 0, "`%s` arrived", request);
        if (denied[i].reason)
            events_await(ROOTLESS_LOG, LIST("verdict", "deny", "reason", denied[i].reason));
    }
    for (size_t i = 0; i < COUNT_OF(denied); i++) {
        assert_status(AS_BOB("sh", "-c", format(CURL "%s", denied[i].request)), 0);
        cr_assert_gt(wire_count(wire, denied[i].arrival), 0, "`%s` is no test", denied[i].request);
    }

    const struct outcome outcome = process_finish(shell);
    assert_status(outcome, 3);
    assert_contains(outcome.err, "or run with --allow " WEB_NAME ":444");
}

TEST_ON_EACH(what_is_learned_is_allowed_and_why_explains_the_rest)
{
    assert_contains(
        rootless_shell(backend, WEB_POLICY, NULL, CURL "http://" OTHER_NAME "; peergate why").out,
        "peergate allow " OTHER_NAME);
    assert_status(AS_BOB("peergate", "learn", "--backend", rootless_name(backend), "-o",
                         "learned.yaml", "--", "curl", "-fsS", "http://" OTHER_NAME),
                  0);
    assert_text(
        rootless_shell(backend, lab_read("learned.yaml"), NULL, CURL "http://" OTHER_NAME).out,
        LAB_PAGE);
}

TEST_ON_EACH(what_is_learned_of_names_that_share_an_address_replays)
{
    const char *job = CURL "https://" WEB_NAME " && " CURL "http://" ALIAS_NAME " && " CURL
                           "https://" WEB_NAME ":444 && " CURL "http://" WEB_NAME;

    cr_assert_neq(rootless_shell(backend, WEB_POLICY, NULL, job).status, 0);
    assert_status(AS_BOB("peergate", "learn", "--backend", rootless_name(backend), "-o",
                         "learned.yaml", "--", "sh", "-c", job),
                  0);
    assert_status(rootless_shell(backend, lab_read("learned.yaml"), LIST("--fail-on-deny"), job),
                  0);
    /* The proxy is told each name. */
    if (backend == ON_PROXY)
        assert_contains(lab_read("learned.yaml"), "{host: " ALIAS_NAME ", port: 80}");
}

TEST_ON_EACH(the_baseline_binds_it)
{
    const char *policy =
        POLICY_OF(WEB_ENDPOINTS ", {host: " OTHER_NAME ", port: 80}, {host: " ONLY_V4_NAME
                                ", port: 80}, {host: " ONLY_V4 ", port: 80}");
    const char *const *closed = LIST(OTHER_NAME, ONLY_V4_NAME, ONLY_V4);
    struct wire *wire = wire_start();

    lab_write(LAB_BASELINE, "deny: {hosts: [" OTHER_NAME
                            "]}\n" POLICY_OF(WEB_ENDPOINTS ", {host: " OTHER_NAME ", port: 80}"));

    struct process *shell = rootless_start(backend, policy, LIST("--audit"));
    for (const char *const *host = closed; *host; host++)
        assert_fails(shell, format(CURL "http://%s", *host));
    assert_equal(WIRE_COUNT(wire, .port = 80), 0);
    assert_text(rootless_ask(shell, CURL "http://" WEB_NAME), GOT_PAGE);
    assert_contains(process_finish(shell).err, "DENIED_BY_BASELINE");

    MUST(unlink(LAB_BASELINE));
    shell = rootless_start(backend, policy, NULL);
    for (const char *const *host = closed; *host; host++)
        assert_text(rootless_ask(shell, format(CURL "http://%s", *host)), GOT_PAGE);
}

TEST_ON_EACH(no_side_door_leads_out)
{
    static const struct {
        const char *way; /* a command of the probe, before its address and port */
        const char *address;
    } doors[] = {
        {"tcp", OTHER_V4},
        {"tcp", OTHER_V6},
        {"tcp", MAPPED(OTHER_V4)},
        {"tcp", LINK_LOCAL_V4},
        {"udp", OTHER_V4},
        {"udp", OTHER_V6},
        {"crossed connect", OTHER_V4},
        {"fastopen", OTHER_V4},
        {"fastopen", OTHER_V6},
        {"mptcp", OTHER_V4},
        {"uring", OTHER_V4},
    };
    struct wire *wire = wire_start();
    struct workload *inside = ROOTLESS(backend, .policy = WEB_POLICY);
    struct workload *outside = WORKLOAD(.unconfined = true, .command.user = "bob");
    const char *const *unconnected = LIST(OTHER_V4, OTHER_V6, MAPPED(ONLY_V4));

    /* Nothing tells the sender of these. They are ahead of the datagrams below, which are refused.
     */
    echo_start(LAB_FAR, ECHO_PORT);
    for (const char *const *address = unconnected; *address; address++)
        workload_ask(inside, "post %s %d", *address, ECHO_PORT);
    for (size_t i = 0; i < COUNT_OF(doors); i++) {
        const char *command = format("%s %s %d", doors[i].way, doors[i].address, ECHO_PORT);

        cr_assert_str_neq(workload_ask(inside, "%s", command), "ok", "`%s` worked", command);
        cr_assert_eq(WIRE_COUNT(wire, .port = ECHO_PORT), 0, "`%s` arrived", command);
    }
    for (size_t i = 0; i < COUNT_OF(doors); i++)
        assert_answer(outside, "ok", "%s %s %d", doors[i].way, doors[i].address, ECHO_PORT);
    for (const char *const *address = unconnected; *address; address++)
        assert_answer(outside, "ok", "sendto %s %d", *address, ECHO_PORT);

    /* A query carries its name, even if no answer comes back. */
    workload_ask(inside, "resolve " OTHER_NAME);
    assert_equal(WIRE_COUNT(wire, .port = 53, .payload = "other"), 0);
    assert_answer(outside, OTHER_V4, "resolve " OTHER_NAME " 4");
    cr_assert_gt(WIRE_COUNT(wire, .port = 53, .payload = "other"), 0);

    const char *ping = format("emit %d %d " OTHER_V4, SOCK_DGRAM, IPPROTO_ICMP);
    assert_status(RUN("sysctl", format("net.ipv4.ping_group_range=0 %d", LAB_BOB)), 0);
    workload_ask(inside, "%s", ping);
    assert_equal(WIRE_COUNT(wire, .protocol = IPPROTO_ICMP), 0);
    assert_answer(outside, "ok", "%s", ping);
    cr_assert_gt(WIRE_COUNT(wire, .protocol = IPPROTO_ICMP), 0);
}

TEST_ON_EACH(nothing_on_the_host_acts_for_the_command)
{
    struct echo *local = echo_start(LAB_NEAR, SECOND_PORT);
    const char *agent = hideable_path("agent.sock");
    const int services[] = {unix_listen(agent), unix_listen("@service")};
    struct workload *outside = WORKLOAD(.unconfined = true, .command.user = "bob");
    struct workload *inside = ROOTLESS(backend, .policy = WEB_POLICY,
                                       .command.env = LIST(format("SSH_AUTH_SOCK=%s", agent)));
    const char *const *ways =
        LIST("tcp 127.0.0.1 " SECOND_PORT_TEXT, "tcp ::1 " SECOND_PORT_TEXT,
             "tcp " NEAR_PRIVATE_V4 " " SECOND_PORT_TEXT, "udp 127.0.0.1 " SECOND_PORT_TEXT,
             format("unix %s", agent), "unix @service", format("trace %d", outside->probe_pid),
             format("steal %d", outside->probe_pid),
             format("read /proc/%d/environ", outside->probe_pid));

    for (const char *const *way = ways; *way; way++)
        cr_assert_str_neq(workload_ask(inside, "%s", *way), "ok", "`%s` worked", *way);
    assert_equal(echo_connections(local, NULL) + echo_datagrams(local, NULL), 0);
    assert_equal(unix_arrivals(services[0]) + unix_arrivals(services[1]), 0);
    for (const char *const *way = ways; *way; way++)
        assert_answer(outside, "ok", "%s", *way);

    /* As that process is, a worker that is restarted is dumpable until it has confined itself. */
    const char *memory = format("exec 3</proc/%d/mem", outside->probe_pid);
    assert_contains(rootless_shell(backend, WEB_POLICY, NULL, memory).err, "Permission denied");
    assert_status(AS_BOB("sh", "-c", memory), 0);

    /* peergate has the command's uid, and holds its secrets. */
    for (const char *const *way = LIST("trace %d", "steal %d", "read /proc/%d/mem"); *way; way++) {
        const char *hole = strchr(*way, '%');
        const char *command =
            format("%.*s%d%s", (int)(hole - *way), *way, process_pid(inside->process), hole + 2);

        cr_assert_str_neq(workload_ask(inside, "%s", command), "ok", "`%s` worked", command);
    }
}

TEST_ON_EACH(requests_are_inspected_and_get_a_secret_that_the_command_lacks)
{
    struct origin *origin = ORIGIN(0);
    const char *token = lab_write(hideable_path("token"), SECRET);

    MUST(chown(token, LAB_BOB, LAB_BOB));
    MUST(chmod(token, 0600));

    struct process *shell = rootless_start(
        backend,
        format(SECRET_FROM("file: %s") POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY ", " BEARER)),
               token),
        TRUST_LAB_CA);
    assert_contains(rootless_ask(shell, "curl -sS -d x " WEB_URL "/write"), "METHOD_FORBIDDEN");
    assert_equal(origin_requests(origin), 0);
    assert_contains(rootless_ask(shell, "curl -fsS " WEB_URL "/read"), "[0]");
    assert_contains(whole_message(origin_arrival(origin, 0).request), "Bearer " SECRET);
    assert_lacks(rootless_ask(shell, format("cat %s; env", token)), SECRET);
}

TEST_ON_EACH(files_stay_hidden_and_protected)
{
    const char *key = lab_write(hideable_path("private/key"), "a key\n");
    const char *file = lab_write(hideable_path(".env"), "A=1\n");
    const char *policy = format(WEB_POLICY "hide: [%s, %s]\n", hideable_path("private"), file);

    lab_write(ROOTLESS_POLICY, "");
    assert_status(RUN("chown", "-R", "bob:", "rootless", file), 0);
    assert_status(AS_BOB("sh", "-ec", "echo kept >~/.bashrc"), 0);

    struct process *shell = rootless_start(backend, policy, NULL);
    assert_lacks(rootless_ask(shell, format("cat %s", key)), "a key");
    assert_text(AS_BOB("cat", key).out, "a key\n");
    for (const char *const *path = LIST("~/.bashrc", ROOTLESS_POLICY, ROOTLESS_LOG); *path;
         path++) {
        assert_fails(shell, format("echo '#' >>%s", *path));
        assert_fails(shell, format("rm -f %s", *path));
    }
    assert_text(lab_read(ROOTLESS_POLICY), policy);
    assert_text(rootless_ask(shell, "cat ~/.bashrc; echo new >made && cat made"), "kept\nnew\n[0]");
    assert_status(AS_BOB("sh", "-ec", "rm ~/.bashrc; echo '#' >>" ROOTLESS_POLICY), 0);

    /* A write that seemed to work would be lost. */
    assert_fails(shell, format("echo B=2 >>%s", file));
    assert_text(rootless_ask(shell, format("cat %s && echo x >/dev/null", file)), "[0]");
    assert_text(lab_read(file), "A=1\n");
    assert_contains(process_finish(shell).err, format("%s\n    FILE_HIDDEN", file));
}

TEST_ON_EACH(its_owner_operates_it_and_its_command_cannot)
{
    struct process *shell = rootless_start(backend, WEB_POLICY, LIST("--name", "mine"));
    const char *socket = format(TMP_FOLDER_PREFIX "%d/run-%d.sock", LAB_BOB, process_pid(shell));

    assert_contains(AS_BOB("peergate", "ps", "--json").out,
                    format("\"backend\":\"%s\"", rootless_name(backend)));
    assert_text(
        process_run((struct command){.argv = LIST("peergate", "ps", "--json"), .user = "alice"})
            .out,
        "[]\n");
    assert_text(rootless_ask(shell, CURL "http://" WEB_NAME), GOT_PAGE);
    for (const char *const *report = LIST("status", "peers", "events", "doctor"); *report; report++)
        assert_status(AS_BOB("peergate", *report, "--run", "mine"), 0);

    assert_contains(rootless_ask(shell, "peergate allow " OTHER_NAME ":80"), "peergate request");
    assert_contains(rootless_ask(shell, "env -i $(command -v peergate) run --preset web -- true"),
                    "already inside a run");
    assert_lacks(rootless_ask(shell, "peergate doctor"), "works");
    assert_lacks(rootless_ask(shell, format("echo unix %s | probe", socket)), "ok");
    rootless_ask(shell, format("rm -f %s", socket));
    assert_fails(shell, CURL "http://" OTHER_NAME);

    assert_status(AS_BOB("peergate", "allow", OTHER_NAME ":80"), 0);
    assert_text(rootless_ask(shell, CURL "http://" OTHER_NAME), GOT_PAGE);
    assert_status(AS_BOB("peergate", "revoke", OTHER_NAME ":80"), 0);
    assert_fails(shell, CURL "http://" OTHER_NAME);

    lab_write(ROOTLESS_POLICY, POLICY_OF("{host: " ONLY_V4_NAME ", port: 80}"));
    assert_status(AS_BOB("peergate", "reload", "--run", "mine"), 0);
    assert_text(rootless_ask(shell, CURL "http://" ONLY_V4_NAME), GOT_PAGE);
    assert_fails(shell, CURL "http://" WEB_NAME);

    process_finish(shell);
    cr_assert_not(lab_exists(socket));
}

TEST_ON_EACH(an_answer_to_its_question_lets_a_request_pass)
{
    struct process *shell = rootless_start(backend, WEB_POLICY, LIST("--ask"));
    struct process *watch =
        process_start((struct command){.argv = LIST("peergate", "watch", "--json"), .user = "bob"});

    assert_contains(process_read_line(watch), "watching");
    process_write(shell, CURL "https://" OTHER_NAME " 2>&1\n");
    while (!strstr(process_read_line(watch), "\"type\":\"question\""))
        ;
    process_write(watch, "{\"id\": 1, \"answer\": \"once\"}\n");
    assert_text(format("%s\n", process_read_line(shell)), LAB_PAGE);
}

TEST_ON_EACH(nothing_outlives_the_run_and_a_killed_one_leaves_no_network)
{
    const struct outcome ended =
        rootless_shell(backend, WEB_POLICY, NULL,
                       "setsid sh -c 'sleep 600 & echo $!' 2>&1 | head -n 1 & wait; exit 7");
    assert_status(ended, 7);
    assert_eventually(RUN("pgrep", "-x", "-r", "R,S", "sleep").status == 1);

    struct wire *wire = wire_start();
    struct process *shell = rootless_start(backend, WEB_POLICY, NULL);
    const char *fetch = "curl -fsS -m 1 --resolve " WEB_NAME ":80:" WEB_V4 " http://" WEB_NAME;

    assert_text(rootless_ask(shell, CURL "http://" WEB_NAME), GOT_PAGE);
    assert_text(rootless_ask(shell, fetch), GOT_PAGE);
    process_signal(shell, SIGKILL);
    process_wait(shell);
    assert_eventually(RUN("pgrep", "-r", "R,S", "peergate-(dns|gate)").status == 1);

    /* The shell may have been ended too. */
    wire_forget(wire);
    if (RUN("pgrep", "-x", "-u", "bob", "-r", "R,S", "sh").status == 0) {
        assert_fails(shell, fetch);
        assert_contains(rootless_ask(shell, "peergate why"), "peergate has ended");
    }
    assert_equal(WIRE_COUNT(wire, .to = WEB_V4, .payload = "GET"), 0);
}
