/* The relayed datapath, under the back end `namespace`: it must look like no relay at all. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "e2e/support/e2e.h"
#include "e2e/support/gated.h"
#include "e2e/support/inspect.h"
#include "e2e/support/rootless.h"

E2E_SUITE(relayed);

enum {
    BULK = 32 << 20,
    PERIOD = 251,
};

struct link {
    int client;
    int server;
};

static struct link open_link(struct workload *workload, int listener, const char *address)
{
    const struct timeval patience = {.tv_sec = TIMEOUT_MS / 1000};
    struct link link = {.client = workload_dial(workload, address, ECHO_PORT)};

    link.server = MUST(accept(listener, NULL, NULL));
    MUST(setsockopt(link.client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
    MUST(setsockopt(link.server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
    return link;
}

static void say(int fd, const char *text)
{
    MUST(send(fd, text, strlen(text), MSG_NOSIGNAL));
}

/* All that comes, and then how it ends. */
static const char *hear(int fd)
{
    const char *text = "";
    char part[64];
    ssize_t got;

    while ((got = recv(fd, part, sizeof(part), 0)) > 0)
        text = format("%s%.*s", text, (int)got, part);
    return format("%s, %s", text, got == 0 ? "end" : strerrorname_np(errno));
}

static void reset(int fd)
{
    MUST(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                    sizeof(struct linger)));
    close(fd);
}

/* Sends a pattern until there is no room for a while, and returns how far it has come. */
static size_t fill(int fd, size_t sent, int wait_ms)
{
    static uint8_t pattern[256 * PERIOD];

    for (size_t i = 0; i < sizeof(pattern); i++)
        pattern[i] = (uint8_t)(i % PERIOD);
    while (sent < BULK && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, wait_ms) > 0)
        sent += (size_t)MUST(send(fd, pattern + sent % PERIOD, sizeof(pattern) - PERIOD,
                                  MSG_DONTWAIT | MSG_NOSIGNAL));
    return sent;
}

static void expect_pattern(int fd, size_t size)
{
    static uint8_t part[65536];

    for (size_t at = 0; at < size;) {
        const size_t got = (size_t)MUST(recv(fd, part, sizeof(part), 0));

        cr_assert_gt(got, 0, "it ends after %zu of %zu bytes", at, size);
        for (size_t i = 0; i < got; i++, at++)
            if (part[i] != at % PERIOD)
                fail("byte %zu is another", at);
    }
}

static struct workload *start(const char *const *hosts)
{
    struct workload *workload = ROOTLESS(ON_NAMESPACE, .policy = policy_allowing(hosts, NULL));

    assert_contains(workload_ask(workload, "resolve %s", WEB_NAME), WEB_V4);
    return workload;
}

Test(relayed, connect_fails_if_it_is_denied_or_its_peer_is_not_there)
{
    struct wire *wire = wire_start();
    struct workload *workload = start(LIST(WEB_NAME));

    for (const char *const *at = LIST(WEB_V4, WEB_V6, OTHER_V4, OTHER_V6); *at; at++) {
        assert_answer(workload, "ECONNREFUSED", "connect tcp %s %d", *at, ECHO_PORT);
        assert_answer(workload, "ECONNREFUSED", "udp %s %d", *at, ECHO_PORT);
    }

    struct echo *echo = echo_start(LAB_FAR, ECHO_PORT);
    for (const char *const *at = LIST(WEB_V4, WEB_V6); *at; at++)
        for (const char *const *way = LIST("tcp", "udp", "sendto"); *way; way++)
            assert_answer(workload, "ok", "%s %s %d", *way, *at, ECHO_PORT);
    assert_equal(echo_connections(echo, NULL), 2);
    assert_equal(echo_datagrams(echo, NULL), 4);
    assert_equal(WIRE_COUNT(wire, .to = OTHER_V4) + WIRE_COUNT(wire, .to = OTHER_V6), 0);
    assert_status(workload_finish(workload), 0);
    assert_equal(events_total(workload->log, LIST("verdict", "deny")), 4);
    assert_equal(
        events_total(workload->log, LIST("reason", "PEER_NOT_APPROVED", "protocol", "udp")), 2);
}

/* A server whose queue is full drops a SYN, and takes the one that follows a second later. */
Test(relayed, connect_waits_for_a_slow_peer)
{
    const int listener = lab_listen(LAB_FAR, SOCK_STREAM, "::", ECHO_PORT);
    struct workload *workload = start(LIST(WEB_NAME));
    const struct endpoint peer = lab_endpoint(WEB_V4, ECHO_PORT);
    struct pollfd client = {.fd = workload_socket(workload, AF_INET, 0), .events = POLLOUT};

    MUST(listen(listener, 0));
    workload_dial(workload, WEB_V4, ECHO_PORT);
    MUST(fcntl(client.fd, F_SETFL, O_NONBLOCK));
    cr_assert(connect(client.fd, &peer.any, peer.size) < 0 && errno == EINPROGRESS);
    assert_equal(poll(&client, 1, 200), 0);
    MUST(accept(listener, NULL, NULL));
    assert_equal(poll(&client, 1, TIMEOUT_MS), 1);
    say(client.fd, "at last");
    close(client.fd);
    assert_text(hear(MUST(accept(listener, NULL, NULL))), "at last, end");
}

Test(relayed, bytes_ends_and_resets_pass_as_they_came)
{
    const int listener = lab_listen(LAB_FAR, SOCK_STREAM, "::", ECHO_PORT);
    struct workload *workload = start(LIST(WEB_NAME));
    struct link link = open_link(workload, listener, WEB_V4);

    say(link.server, "server first");
    MUST(shutdown(link.server, SHUT_WR));
    assert_text(hear(link.client), "server first, end");
    say(link.client, "then the client");
    MUST(send(link.client, "!", 1, MSG_OOB));
    say(link.client, ", urgently");
    close(link.client);
    assert_text(hear(link.server), "then the client, urgently, end");

    link = open_link(workload, listener, WEB_V6);
    say(link.client, "question");
    MUST(shutdown(link.client, SHUT_WR));
    assert_text(hear(link.server), "question, end");
    say(link.server, "half an answer");
    reset(link.server);
    assert_text(hear(link.client), "half an answer, ECONNRESET");

    link = open_link(workload, listener, WEB_V4);
    say(link.client, "half a question");
    reset(link.client);
    assert_text(hear(link.server), "half a question, ECONNRESET");

    /* With both ways full, neither holds up the other, or another connection. */
    link = open_link(workload, listener, WEB_V4);
    const size_t down = fill(link.server, 0, 50);
    const size_t up = fill(link.client, 0, 50);
    const struct link other = open_link(workload, listener, WEB_V4);
    say(other.server, "meanwhile");
    close(other.server);
    assert_text(hear(other.client), "meanwhile, end");
    expect_pattern(link.client, down);
    MUST(shutdown(link.server, SHUT_WR));
    assert_text(hear(link.client), ", end");

    /* What a command wrote just before its end still arrives. */
    close(link.client);
    MUST(kill(workload->probe_pid, SIGTERM));
    sleep_ms(100);
    expect_pattern(link.server, up);
    assert_text(hear(link.server), ", end");
}

Test(relayed, a_reload_ends_what_it_denies_and_nothing_else)
{
    struct echo *echo = echo_start(LAB_FAR, ECHO_PORT);
    struct workload *workload = start(LIST(WEB_NAME, OTHER_NAME));

    assert_answer(workload, "ok", "reach %s %d", OTHER_NAME, ECHO_PORT);
    assert_answer(workload, "ok", "open 0 tcp %s %d", WEB_V4, ECHO_PORT);
    assert_answer(workload, "ok", "open 1 udp %s %d", WEB_V6, ECHO_PORT);
    assert_answer(workload, "ok", "open 2 tcp %s %d", OTHER_V4, ECHO_PORT);
    assert_answer(workload, "ok", "open 3 udp %s %d", OTHER_V6, ECHO_PORT);
    for (int slot = 0; slot < 4; slot++)
        assert_answer(workload, "ok", "use %d", slot);
    assert_contains(AS_BOB("peergate", "peers").out, OTHER_V4);

    const size_t datagrams = echo_datagrams(echo, OTHER_V6);
    assert_status(AS_BOB("peergate", "revoke", OTHER_NAME), 0);
    assert_answer(workload, "ok", "use 0");
    assert_answer(workload, "ok", "use 1");
    assert_answer(workload, "ECONNRESET", "use 2");
    assert_answer(workload, "ECONNREFUSED", "use 3");
    assert_answer(workload, "ECONNREFUSED", "use 3");
    assert_equal(echo_datagrams(echo, OTHER_V6), datagrams);
    assert_event(workload, "verdict", "deny", "address", OTHER_V4, "protocol", "tcp");
    assert_event(workload, "verdict", "deny", "address", OTHER_V6, "protocol", "udp");
    assert_lacks(AS_BOB("peergate", "peers").out, OTHER_V4);
}

Test(relayed, a_hello_for_another_name_never_leaves)
{
    struct wire *wire = wire_start();
    const struct outcome outcome = rootless_shell(
        ON_NAMESPACE, "network_policies: {site: {endpoints: [{host: " WEB_NAME ", port: 443}]}}",
        NULL,
        "get() { curl -s --cacert " LAB_CA " --connect-to ::" WEB_NAME ": https://$1; echo $?; }\n"
        "get " OTHER_NAME "; get " WEB_V4 "; get " WEB_NAME);

    assert_text(outcome.out, "35\n35\n" LAB_PAGE "0\n");
    assert_equal(WIRE_COUNT(wire, .port = 443, .payload = OTHER_NAME), 0);
    assert_equal(WIRE_COUNT(wire, .port = 443, .payload = WEB_NAME), 1);
    assert_equal(events_total(lab_path(ROOTLESS_LOG), LIST("reason", "NAME_MISMATCH")), 2);
}

Test(relayed, workers_are_confined_replaced_and_die_with_the_engine)
{
    const int listener = lab_listen(LAB_FAR, SOCK_STREAM, "::", ECHO_PORT);
    struct workload *workload = start(LIST(WEB_NAME));
    const struct link before = open_link(workload, listener, WEB_V4);
    const pid_t workers[] = {worker_of(workload->process), gateway_of(workload->process)};

    say(before.server, "a");
    assert_equal(recv(before.client, &(char){0}, 1, 0), 1);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        assert_text(status_field(workers[i], "Seccomp"), "2");
        assert_text(status_field(workers[i], "NoNewPrivs"), "1");
        assert_contains(AS_BOB("ls", format("/proc/%d/fd", workers[i])).err, "Permission denied");
    }
    assert_text(SHELL(format("grep -c 'r--s.*memfd' /proc/%d/maps", workers[1])).out, "2\n");

    /* The approvals outlast both, and no lookup is made again. */
    MUST(kill(workers[0], SIGKILL));
    MUST(kill(workers[1], SIGKILL));
    assert_text(hear(before.client), ", ECONNRESET");

    const struct link after = open_link(workload, listener, WEB_V4);
    say(after.server, "a");
    assert_equal(recv(after.client, &(char){0}, 1, 0), 1);
    process_signal(workload->process, SIGKILL);
    assert_text(hear(after.client), ", ECONNRESET");
}
