/* What is particular to the back end `proxy`. */
#include <linux/sched.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/stat.h>

#include "e2e/support/keyed.h"
#include "e2e/support/rootless.h"
#include "e2e/support/terminal.h"
#include "e2e/support/unix.h"
#include "net/sockaddr.h"

E2E_SUITE(pinned);

#define POLICY "network_policies: {web: {endpoints: [{host: " WEB_NAME ", port: 80}]}}\n"

/* As the default profile of a container does. */
static void deny_as_a_container(void *context)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    (void)context;
    MUST(seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 1));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(pidfd_getfd), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(kcmp), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_readv), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_writev), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                          SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)));
    MUST(seccomp_load(filter));
}

static struct workload *start_pinned(const char *policy)
{
    return ROOTLESS(ON_PROXY, .policy = policy, .command.prepare = deny_as_a_container);
}

static struct workload *start_outside(void)
{
    return WORKLOAD(.unconfined = true, .command.user = "bob");
}

static uint16_t proxy_port(struct workload *workload)
{
    return (uint16_t)strtoul(strrchr(workload_ask(workload, "env http_proxy"), ':') + 1, NULL, 10);
}

/* A listener that wants signatures does not answer at all. */
static bool connects_from_outside(const char *host, uint16_t port)
{
    union socket_address peer;
    struct address address;

    cr_assert(address_parse(host, &address));

    const socklen_t size = sockaddr_make(&address, port, &peer);
    AUTO_CLOSE int fd = MUST(socket(peer.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    MUST(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 100000},
                    sizeof(struct timeval)));
    return connect(fd, &peer.any, size) == 0;
}

Test(pinned, only_the_proxy_is_reached_and_the_summary_says_so)
{
    struct wire *wire = wire_start();
    struct workload *inside = start_pinned(POLICY);
    struct workload *outside = start_outside();
    const uint16_t port = proxy_port(inside);

    echo_start(LAB_FAR, port);
    assert_answer(inside, "ok", "connect tcp 127.0.0.1 %u", port);
    for (const char *const *way = LIST("tcp", "udp", "sendto", "fastopen", "mptcp", "uring",
                                       "route socket " OTHER_V4, "route message " OTHER_V4);
         *way; way++)
        for (const char *const *address = LIST(WEB_V4, WEB_V6); *address; address++)
            cr_assert_str_neq(workload_ask(inside, "%s %s %u", *way, *address, port), "ok");
    cr_assert_str_neq(workload_ask(inside, "resolve " WEB_NAME), WEB_V4);
    assert_equal(WIRE_COUNT(wire, 0), 0);
    assert_answer(outside, "ok", "tcp %s %u", WEB_V4, port);
    assert_answer(outside, "ok", "udp %s %u", WEB_V4, port);

    assert_event(inside, "reason", "PROXY_REQUIRED", "address", WEB_V4, "protocol", "tcp");
    assert_event(inside, "reason", "PROXY_REQUIRED", "address", WEB_V6, "protocol", "udp");

    /* Others lack the token, and the key to the port that Java gets. */
    const char *java =
        strstr(workload_ask(inside, "env JAVA_TOOL_OPTIONS"), "Hosts= -Dhttp.proxyPort=");
    const uint16_t java_port = (uint16_t)strtoul(strchr(strchr(java, ' '), '=') + 1, NULL, 10);
    assert_answer(inside, "ok", "connect tcp 127.0.0.1 %u", java_port);
    cr_assert_not(connects_from_outside("127.0.0.1", java_port));
    assert_contains(AS_BOB("curl", "-sS", "-x", format("127.0.0.1:%u", port), WEB_NAME).out,
                    "PROXY_TOKEN_INVALID");
    assert_equal(WIRE_COUNT(wire, .port = 80), 0);

    const char *summary = workload_finish(inside).err;
    assert_contains(summary, "PROXY_REQUIRED");
    assert_contains(summary, "/probe");
    assert_lacks(summary, "mode enforce");
    assert_contains(rootless_shell(ON_PROXY, POLICY, NULL, "getent hosts " WEB_NAME).err,
                    "this was a name lookup");
}

/* No filter sees the address of a sendmsg(). */
Test(pinned, no_datagram_leaves_by_a_message)
{
    struct echo *echo = echo_start(LAB_NEAR, ECHO_PORT);
    const int service = unix_receive(lab_path("service.sock"));
    const char *script = lab_write(
        "send.py", "import socket as s\n"
                   "for family, to in ((s.AF_INET, ('127.0.0.1', " ECHO_PORT_TEXT ")),\n"
                   "                   (s.AF_INET6, ('::1', " ECHO_PORT_TEXT ")),\n"
                   "                   (s.AF_UNIX, 'service.sock'), (None, 'service.sock')):\n"
                   "    fd = s.socket(family, s.SOCK_DGRAM) if family else \\\n"
                   "        s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0]\n"
                   "    try: fd.sendmsg([b'x'], [], 0, to)\n"
                   "    except OSError: pass\n");

    const struct outcome outcome =
        rootless_shell(ON_PROXY, POLICY, NULL, format("python3 %s", script));
    assert_status(outcome, 0);
    assert_contains(outcome.err, "[::1]:" ECHO_PORT_TEXT "/udp by /usr/bin/python3");
    assert_equal(echo_datagrams(echo, NULL) + (size_t)unix_arrivals(service), 0);
    assert_status(AS_BOB("python3", script), 0);
    assert_equal(echo_datagrams(echo, NULL), 2);
    assert_equal(unix_arrivals(service), 2);
}

Test(pinned, its_own_servers_answer_it_and_nobody_else)
{
    struct workload *inside = start_pinned(POLICY);
    struct workload *outside = start_outside();
    struct workload *far = WORKLOAD(.unconfined = true, .command.host = LAB_FAR);

    assert_answer(inside, "ECONNREFUSED", "tcp 127.0.0.1 %d", ECHO_PORT);
    assert_answer(inside, "ok", "serve tcp 0.0.0.0 %d", ECHO_PORT);
    assert_answer(inside, "ok", "serve tcp ::1 %d", SECOND_PORT);
    assert_answer(inside, "ok", "tcp 127.0.0.1 %d", ECHO_PORT);
    assert_answer(inside, "ok", "tcp ::ffff:127.0.0.1 %d", ECHO_PORT);
    assert_answer(inside, "ok", "tcp ::1 %d", SECOND_PORT);
    cr_assert_not(connects_from_outside("127.0.0.1", ECHO_PORT));
    cr_assert_not(connects_from_outside("::1", SECOND_PORT));
    assert_answer(far, "ECONNREFUSED", "tcp %s %d", NEAR_PRIVATE_V4, ECHO_PORT);

    /* The same port, at another address. */
    assert_answer(outside, "ok", "serve tcp 127.0.0.1 %d", SECOND_PORT);
    cr_assert(connects_from_outside("127.0.0.1", SECOND_PORT));
    assert_answer(inside, "EPERM", "tcp 127.0.0.1 %d", SECOND_PORT);

    const struct outcome taken =
        rootless_shell(ON_PROXY, POLICY, LIST("--publish", SECOND_PORT_TEXT), "true");
    assert_status(taken, 125);
    assert_contains(taken.err, "cannot publish port " SECOND_PORT_TEXT);

    inside = ROOTLESS(ON_PROXY, .policy = POLICY, .flags = LIST("--publish", "7002"));
    assert_answer(inside, "ok", "serve tcp 0.0.0.0 7002");
    assert_answer(inside, "ok", "tcp 127.0.0.1 7002");
    assert_answer(outside, "ok", "tcp 127.0.0.1 7002");
    assert_answer(far, "ECONNREFUSED", "tcp %s 7002", NEAR_PRIVATE_V4);

    inside = start_pinned(POLICY "loopback: none\n");
    assert_answer(inside, "ok", "serve tcp 127.0.0.2 %d", SECOND_PORT);
    assert_answer(inside, "EPERM", "tcp 127.0.0.2 %d", SECOND_PORT);
}

Test(pinned, a_service_of_the_host_is_reached_by_the_policy_beside_its_own)
{
    struct echo *allowed = echo_start(LAB_NEAR, ECHO_PORT);
    struct echo *denied = echo_start(LAB_NEAR, SECOND_PORT);
    struct workload *inside =
        ROOTLESS(ON_PROXY, .flags = LIST("--allow", "localhost:" ECHO_PORT_TEXT));

    assert_answer(inside, "localhost,127.0.0.1,::1", "env no_proxy");
    for (const char *const *address = LIST("127.0.0.1", "::1"); *address; address++) {
        assert_answer(inside, "ok", "serve tcp %s 7002", *address);
        assert_answer(inside, "ok", "tcp %s 7002", *address);
        assert_answer(inside, "ok", "tcp %s %d", *address, ECHO_PORT);
        assert_answer(inside, "EPERM", "tcp %s %d", *address, SECOND_PORT);
    }
    assert_equal(echo_connections(allowed, NULL), 2);
    assert_equal(echo_connections(denied, NULL), 0);
    assert_contains(AS_BOB("peergate", "ps").out, "--allow localhost:" ECHO_PORT_TEXT);
    assert_contains(workload_finish(inside).err, "--allow 127.0.0.1:" SECOND_PORT_TEXT);
}

Test(pinned, unix_sockets_join_its_own_processes_and_what_is_exposed)
{
    const char *shown = hideable_path("shown.sock");
    const char *other = hideable_path("other.sock");
    const int services[] = {unix_listen(shown), unix_listen(other), unix_listen("@taken")};
    struct workload *inside = start_pinned(format(POLICY "expose: [%s]\n", shown));

    for (const char *const *name = LIST("own.sock", lab_path("whole.sock"), "@taken"); *name;
         name++) {
        assert_answer(inside, "ok", "unix_listen %s", *name);
        assert_answer(inside, "ok", "unix %s", *name);
    }
    assert_answer(inside, "ok", "unix %s", shown);
    assert_answer(inside, "EACCES", "unix %s", other);
    assert_lacks(
        rootless_shell(ON_PROXY, POLICY, LIST("--expose", shown),
                       format("bwrap --bind / / --bind %s %s probe unix %s", other, shown, shown))
            .out,
        "ok");
    assert_equal(unix_arrivals(services[0]), 1);
    assert_equal(unix_arrivals(services[1]) + unix_arrivals(services[2]), 0);

    /* Nor can it take a service's place. */
    MUST(chown(lab_path("."), LAB_BOB, LAB_BOB));
    unix_listen(lab_path("service.sock"));
    assert_answer(inside, "EBUSY", "unlink service.sock");
    assert_answer(inside, "ok", "unlink own.sock");
}

Test(pinned, sockets_behave_as_programs_expect)
{
    const char *script =
        lab_write("use.py", "import ctypes, socket as s, threading, time\n"
                            "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n" /* PR_SET_DUMPABLE */
                            "assert s.if_nametoindex('lo') == 1\n"
                            "for _ in range(300):\n"
                            "    with s.socket() as trial: trial.bind(('127.0.0.1', 7000))\n"
                            "server = s.create_server(('127.0.0.1', 7000))\n"
                            "client = s.create_connection(('localhost', 7000))\n"
                            "peer = server.accept()[0]\n"
                            "client.close()\n"
                            "assert peer.recv(1) == b''\n"
                            "server.close()\n"
                            "assert s.socket().connect_ex(('127.0.0.1', 7000)) == 111\n"
                            "a, b = s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)\n"
                            "a.send(b'1'); a.send(b'2')\n"
                            "assert b.recv(9) == b'1'\n"
                            "full = s.socket(s.AF_UNIX); full.bind(''); full.listen(0)\n"
                            "first = s.socket(s.AF_UNIX); first.connect(full.getsockname())\n"
                            "def accept_late():\n"
                            "    time.sleep(0.05); open('made', 'w'); full.accept()\n"
                            "threading.Thread(target=accept_late).start()\n"
                            "s.socket(s.AF_UNIX).connect(full.getsockname())\n");
    const struct outcome outcome =
        rootless_shell(ON_PROXY, POLICY, NULL, format("python3 %s", script));

    assert_status(outcome, 0);
    assert_text(outcome.err, "");
}

Test(pinned, hidden_files_are_out_of_reach_by_any_name)
{
    const char *folder = hideable_path("private");
    const char *file = lab_write(hideable_path("single"), "a key\n");
    const char *key = lab_write(format("%s/key", folder), "a key\n");
    const char *policy = format(POLICY "hide: [%s, %s]\nexpose: [%s]\n", folder, file,
                                lab_write(format("%s/shown", folder), "shown\n"));

    assert_status(RUN("chown", "-R", "bob:", hideable_path(".")), 0);
    MUST(link(key, hideable_path("link")));

    struct process *shell = rootless_start(ON_PROXY, policy, NULL);
    assert_text(rootless_ask(shell, format("cat %s %s/shown", file, folder)), "shown\n[0]");
    lab_write(format("%s/later", folder), "a key\n");
    for (const char *const *way =
             LIST("cat private/key", "cat link", "cat private/later", "cat /proc/self/cwd/single",
                  "ln single l; cat l", "ln -s private/key s; cat s", "mv private p; cat p/key",
                  "cp -r private c; cat c/key", "echo x >single; rm single private/key");
         *way; way++)
        assert_lacks(rootless_ask(shell, format("cd %s; %s", hideable_path("."), *way)), "a key");
    assert_text(AS_BOB("cat", key, file).out, "a key\na key\n");
    assert_text(rootless_ask(shell, "echo new >new; cat new /dev/stdin /proc/self/comm"),
                "new\ncat\n[0]");

    assert_status(RUN("cp", "/bin/true", folder), 0);
    const struct outcome refused = rootless_shell(ON_PROXY, policy, NULL, "true");
    assert_status(refused, 125);
    assert_contains(refused.err, "cannot enforce hide");
    assert_contains(refused.err, "leave out --backend");
}

/* Without capabilities it could be shut out of a folder, and lose sight of what is in there. */
Test(pinned, the_supervisor_keeps_sight_of_what_it_guards)
{
    const char *key = lab_write(hideable_path("outer/inner/key"), "a key\n");
    const char *top = hideable_path(".");
    const char *policy = format(POLICY "hide: [%s]\nwritable: [%s]\n", key, hideable_path("outer"));

    assert_status(RUN("chown", "-R", "bob:", top), 0);
    assert_status(AS_BOB("sh", "-c", "rm -rf ~/.config"), 0);

    struct process *shell = rootless_start(ON_PROXY, policy, NULL);
    for (const char *const *way =
             LIST("chmod 0 ..", "mv ../inner ../moved",
                  "python3 -c \"import os; os.setxattr('..', 'system.posix_acl_access', "
                  "bytes.fromhex('02000000 01000000ffffffff 04000000ffffffff 20000000ffffffff'))\"",
                  "mkdir -m 300 ~/.config; mkdir ~/.config/autostart; echo >~/.config/autostart/x");
         *way; way++)
        assert_lacks(rootless_ask(shell, format("cd %s/outer/inner; %s", top, *way)), "[0]");
    assert_text(rootless_ask(shell, format("cat %s", key)), "[0]");
    assert_lacks(rootless_ask(shell, format("kill -9 %d", process_pid(shell))), "[0]");
    assert_status(
        AS_BOB("sh", "-ec", "echo >~/.config/autostart/x; chmod 700 ~/.config; rm -r ~/.config"),
        0);
}

Test(pinned, audit_and_learn_see_what_passes_the_proxy)
{
    const char *script = "curl -fsS " OTHER_NAME " && curl -fsSk https://" ONLY_V4_NAME;
    const struct outcome audited = rootless_shell(ON_PROXY, POLICY, LIST("--audit"), script);

    assert_status(audited, 0);
    assert_contains(audited.err, "--allow " OTHER_NAME ":80");
    assert_contains(audited.err, "--allow " ONLY_V4_NAME);
    assert_status(AS_BOB("peergate", "learn", "--backend", "proxy", "-o", "new.yaml", "--", "sh",
                         "-c", script),
                  0);
    assert_contains(lab_read("new.yaml"), "{host: " OTHER_NAME ", port: 80}");
    assert_contains(lab_read("new.yaml"), "{host: " ONLY_V4_NAME ", port: 443}");
}

Test(pinned, clients_find_the_ca_without_a_system_store)
{
    const char *policy = "network_policies: {web: {endpoints: [{host: " WEB_NAME
                         ", port: 443, l7: {access: read-only}}]}}";
    const struct outcome outcome = rootless_shell(
        ON_PROXY, policy, TRUST_LAB_CA,
        "curl -fsS https://" WEB_NAME "; wget -qO- https://" WEB_NAME "; "
        "git ls-remote https://" WEB_NAME "/absent; "
        "rm -f $SSL_CERT_FILE; test -s $SSL_CERT_FILE && printf %s ${SSL_CERT_FILE%/*} >folder");

    assert_status(outcome, 0);
    assert_text(outcome.out, LAB_PAGE LAB_PAGE);
    assert_contains(outcome.err, "/absent/' not found");
    assert_lacks(outcome.err, "PROXY_TOKEN_INVALID");
    cr_assert_not(lab_exists(lab_read("folder")));
}

Test(pinned, a_landlock_sandbox_of_its_own_holds)
{
    struct workload *inside = start_pinned(POLICY);
    const char *script = lab_write("script", "echo >open/in; echo >out; true\n");

    assert_status(AS_BOB("mkdir", "open"), 0);
    process_write(inside->process, format("landlocked open %s\n", script));
    assert_contains(process_finish(inside->process).err, "Permission denied");
    cr_assert(lab_exists("open/in"));
    cr_assert_not(lab_exists("out"));
}

Test(pinned, the_port_stays_taken_when_peergate_is_killed)
{
    struct workload *inside = start_pinned(POLICY);
    struct workload *outside = start_outside();
    const uint16_t port = proxy_port(inside);

    assert_answer(inside, "ok", "connect tcp 127.0.0.1 %u", port);
    process_signal(inside->process, SIGKILL);
    process_wait(inside->process);
    assert_eventually(strcmp(workload_ask(inside, "connect tcp 127.0.0.1 %u", port), "EPERM") == 0);
    assert_answer(outside, "EADDRINUSE", "serve tcp 127.0.0.1 %u", port);
}

Test(pinned, the_command_stops_and_ends_as_without_peergate)
{
    struct terminal *terminal = terminal_open("alice", LIST("bash", "--norc", "-i"));

    terminal_expect(terminal, "ready>");
    terminal_type(terminal, "peergate run --backend proxy --preset web -- "
                            "sh -c 'echo $((6*7)); exec cat'\n");
    terminal_expect(terminal, "42");
    terminal_type(terminal, "\x1a");
    terminal_expect(terminal, "Stopped");
    terminal_expect(terminal, "ready>");
    terminal_type(terminal, "fg\n");
    terminal_expect(terminal, "exec cat'\r\n");
    terminal_type(terminal, "word\n");
    terminal_expect(terminal, "word\r\nword");
    terminal_type(terminal, "\x03");
    terminal_expect(terminal, "ready>");
    terminal_type(terminal, "echo status $?\n");
    terminal_expect(terminal, "status 130");
    assert_status(
        AS_BOB("peergate", "run", "--backend", "proxy", "--preset", "web", "--", "absent"), 127);
}

Test(pinned, what_it_cannot_enforce_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"protocol: udp",
         "network_policies: {a: {endpoints: [{host: " WEB_NAME ", port: 7, protocol: udp}]}}"},
        {"protocol: icmp",
         "network_policies: {a: {endpoints: [{host: " WEB_NAME ", protocol: icmp}]}}"},
        {"inbound: all", POLICY "inbound: all"},
        {"filesystem_policy", POLICY "filesystem_policy: {read_only: [/]}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome outcome = rootless_shell(ON_PROXY, cases[i][1], NULL, "true");

        assert_status(outcome, 125);
        assert_contains(outcome.err, format("cannot enforce %s", cases[i][0]));
        assert_lacks(outcome.err, "nothing here");
    }
}
