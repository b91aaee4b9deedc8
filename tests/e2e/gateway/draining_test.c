/* Inspected connections through a restart of the daemon. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "e2e/support/gated.h"

#define READING POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY) "," NAME_CHECKED(OTHER_NAME))
#define WITHOUT_HELD                                                                               \
    POLICY_OF(INSPECTED(                                                                           \
        WEB_NAME, READ_ONLY                                                                        \
        ", deny_rules: [{method: GET, path_pattern: /held/b}]") "," NAME_CHECKED(OTHER_NAME))

static struct origin *origin;
static struct process *server;
static struct workload *workload;

static void start(const char *policy)
{
    origin = ORIGIN(.http2 = true);
    ORIGIN_REPLY(origin, .target = "/held", .body = ORIGIN_PAGE, .held = true);
    served_policy("app", policy);
    server = served_start(TRUST_LAB_CA);
    workload = served_workload("app", "a");
}

static void stop(void)
{
    process_signal(server, SIGTERM);
    assert_status(process_wait(server), 0);
}

static void restart(void)
{
    stop();
    server = served_start(TRUST_LAB_CA);
}

static json_int_t draining(void)
{
    return json_integer_value(
        json_object_get(json_object_get(served_report("status"), "gateway"), "draining"));
}

/* As if another release had written it, or at another time. */
static void set_in_card(pid_t gateway, const char *key)
{
    assert_status(SHELL(format("sed -Ei 's/\"%s\":[0-9]+/\"%s\":1/' /run/peergate/draining/%d.json",
                               key, key, gateway)),
                  0);
}

E2E_SUITE(draining);

Test(draining, what_is_under_way_outlasts_two_restarts_and_idle_connections_close_in_order)
{
    struct caller *callers[SPEECH_COUNT];
    struct message *responses[SPEECH_COUNT];

    start(READING);
    FOR_EACH_SPEECH(speech) {
        callers[speech] = CALL(workload, speech);
        responses[speech] = BEGIN(callers[speech], "/held");
    }

    struct caller *tunnel = CALL(workload, TLS_HTTP1, .name = OTHER_NAME);
    struct caller *idle = CALL(workload, PLAIN_HTTP1);
    struct caller *idle_http2 = CALL(workload, TLS_HTTP2);
    struct caller *busy = CALL(workload, TLS_HTTP1);
    assert_eventually(origin_requests(origin) == SPEECH_COUNT);
    assert_page(ASK(idle, "/"));
    assert_page(ASK(busy, "/"));

    stop();
    const struct message *last = ASK(busy, "/", .method = "PUT");
    assert_refusal(last, 403, "METHOD_FORBIDDEN");
    assert_text(message_field(last, "connection"), "close");
    server = served_start(TRUST_LAB_CA);
    assert_logged("reason", "METHOD_FORBIDDEN", "method", "PUT");
    assert_equal(gateway_of(server), 0);

    struct caller *newer = CALL(workload, TLS_HTTP1);
    struct message *newer_response = BEGIN(newer, "/held");
    assert_eventually(origin_requests(origin) == SPEECH_COUNT + 3);
    restart();
    assert_equal(draining(), 2);

    cr_assert(channel_wait(idle->channel, POLLIN, TIMEOUT_MS));
    assert_equal(read(idle->channel->fd, &(char){0}, 1), 0);
    while (frames_receive(idle_http2->frames))
        ;
    assert_equal(SSL_get_shutdown(idle_http2->channel->tls) & SSL_RECEIVED_SHUTDOWN,
                 SSL_RECEIVED_SHUTDOWN);

    origin_let_go(origin, SPEECH_COUNT + 1);
    FOR_EACH_SPEECH(speech) {
        assert_page(caller_await(callers[speech], responses[speech]));
        channel_close(callers[speech]->channel);
    }
    assert_page(caller_await(newer, newer_response));
    assert_page(ASK(tunnel, "/"));
    for (struct caller *const *at =
             (struct caller *[]){newer, tunnel, idle, idle_http2, busy, NULL};
         *at; at++)
        channel_close((*at)->channel);
    assert_eventually(draining() == 0 && !SHELL("ls /run/peergate/draining").out[0]);
    assert_page(ASK(CALL(workload, TLS_HTTP2), "/"));
}

Test(draining, the_next_daemon_ends_what_it_denies)
{
    start(READING);

    struct workload *second = served_workload("app", "b");
    struct caller *kept = CALL(workload, TLS_HTTP1);
    struct caller *denied = CALL(workload, TLS_HTTP1);
    struct caller *revoked = CALL(workload, TLS_HTTP1, .name = OTHER_NAME);
    struct caller *detached = CALL(second, TLS_HTTP1);
    struct message *responses[] = {BEGIN(kept, "/held/a"), BEGIN(denied, "/held/b"),
                                   BEGIN(detached, "/held/c")};
    assert_eventually(origin_requests(origin) == 3);
    restart();

    served_policy("app", WITHOUT_HELD);
    assert_contains(PEERGATE("reload", "--dry-run").out, "DENIED_BY_RULE");
    assert_reload(0);
    cr_assert_not(caller_await(denied, responses[1])->is_whole);
    assert_logged("reason", "DENIED_BY_RULE");

    assert_page(ASK(revoked, "/"));
    assert_status(PEERGATE("revoke", "--consumer", "app", OTHER_NAME ":" ORIGIN_PORT_TEXT), 0);
    assert_equal(ASK(revoked, "/")->status, 0);

    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("b")), 0);
    cr_assert_not(caller_await(detached, responses[2])->is_whole);

    assert_eventually(origin_open_connections(origin) == 1);
    origin_let_go(origin, 3);
    assert_page(caller_await(kept, responses[0]));
}

Test(draining, a_websocket_goes_on_until_the_time_is_up)
{
    const int listener = lab_listen(LAB_FAR, SOCK_STREAM, "::", ORIGIN_PORT);

    served_policy("app", POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY ", websocket: true")));
    server = served_start(NULL);

    struct caller *caller = CALL(served_workload("app", "a"), PLAIN_HTTP1);
    BEGIN(caller, "/", .fields = LIST("Connection: Upgrade", "Upgrade: websocket"));
    MUST(fcntl(listener, F_SETFL, 0));

    struct channel *far = channel_open(MUST(accept4(listener, NULL, NULL, SOCK_CLOEXEC)));
    channel_read_until(far, "\r\n\r\n");
    channel_print(far, "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    assert_contains(channel_read_until(caller->channel, "\r\n\r\n"), " 101 ");

    const pid_t gateway = gateway_of(server);
    restart();
    channel_print(caller->channel, "after\n");
    assert_text(channel_read_line(far), "after");

    stop();
    set_in_card(gateway, "ends");
    served_start(NULL);
    cr_assert_null(channel_read_line(far));
}

Test(draining, a_gateway_that_speaks_otherwise_is_counted_and_ends_at_any_change)
{
    start(READING);

    struct caller *tunnel = CALL(workload, TLS_HTTP1, .name = OTHER_NAME);
    struct caller *caller = CALL(workload, TLS_HTTP1);
    const pid_t gateway = gateway_of(server);
    stop();
    assert_refusal(ASK(caller, "/", .method = "PUT"), 403, "METHOD_FORBIDDEN");
    set_in_card(gateway, "dialect");
    server = served_start(TRUST_LAB_CA);
    assert_logged("consumer", "app", "reason", "EVENTS_LOST");
    assert_reload(0);
    assert_page(ASK(tunnel, "/"));

    served_policy("app", WITHOUT_HELD);
    assert_reload(0);
    assert_equal(draining(), 0);
    assert_eventually(channel_has_ended(tunnel->channel));
}
