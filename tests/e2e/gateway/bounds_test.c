/* Bad input meets a stated bound, and other connections go on. */
#include "e2e/support/gated.h"

#define POLICY POLICY_OF(INSPECTED(WEB_NAME, "access: full") "," NAME_CHECKED(OTHER_NAME))

enum {
    HEAD_MS = 10000,
    STREAM_LIMIT = 1000,
    CANCEL_LIMIT = 10000,
    CONNECTION_LIMIT = 8192,
    ORIGINS_KEPT = 1024,
    ENDLESS = 1 << 20,
};

static struct origin *origin;
static struct workload *workload;
static struct caller *bystander;

static void start(bool http2)
{
    origin = ORIGIN(.http2 = http2);
    workload = gated_start(POLICY);
    bystander = CALL(workload, TLS_HTTP1);
    assert_page(ASK(bystander, "/bystander"));
}

static void assert_others_go_on(void)
{
    assert_page(ASK(bystander, "/bystander"));
    assert_page(ASK(CALL(workload, TLS_HTTP2), "/bystander"));
}

E2E_SUITE(bounds);

struct dawdler {
    const char *what;
    struct channel *channel;
    const char *drip; /* sent again and again */
    int64_t since;
    int64_t lasted;
};

static struct dawdler dawdle(const char *what, struct caller *caller, const char *sent,
                             const char *drip)
{
    channel_print(caller->channel, "%s", sent);
    return (struct dawdler){what, caller->channel, drip, now_ms(), 0};
}

/* Returns how many are still connected. */
static size_t tend(struct dawdler *dawdlers, size_t count)
{
    size_t left = 0;

    for (struct dawdler *one = dawdlers; one < dawdlers + count; one++) {
        if (!one->lasted && channel_has_ended(one->channel))
            one->lasted = now_ms() - one->since;
        if (one->lasted)
            continue;
        if (now_ms() - one->since > HEAD_MS + 5000)
            fail("%s is still connected", one->what);
        channel_print(one->channel, "%s", one->drip);
        left++;
    }
    return left;
}

Test(bounds, a_handshake_or_a_head_has_ten_seconds_and_a_body_has_longer)
{
    const char *half = "GET /slow HTTP/1.1\r\nHost: " WEB_NAME "\r\nX-Slow: ";

    start(false);
    ORIGIN_REPLY(origin, .target = "/held", .body = ORIGIN_PAGE, .held = true);

    struct caller *download = CALL(workload, TLS_HTTP2);
    struct caller *upload = CALL(workload, TLS_HTTP1);
    struct caller *tunnel = CALL(workload, TLS_HTTP1, .name = OTHER_NAME);
    struct caller *second = CALL(workload, TLS_HTTP1);
    struct caller *unended = CALL(workload, TLS_HTTP2);
    struct caller *hello = CALL(workload, PLAIN_HTTP1, .name = OTHER_NAME);
    struct message *held = BEGIN(download, "/held");

    BEGIN(upload, "/", .method = "PUT", .body = "half", .unfinished = true);
    assert_page(ASK(second, "/"));
    channel_write(hello->channel, "\x16\x03\x01\x10\x10\x01\x00\x10\x0c\x03\x03", 11);
    frames_send(unended->frames, NGHTTP2_HEADERS, 0, 1, "\x82", 1);

    struct dawdler dawdlers[] = {
        dawdle("silence", CALL(workload, PLAIN_HTTP1), "", ""),

        dawdle("half a hello", CALL(workload, PLAIN_HTTP1), "\x16\x03\x01", ""),
        dawdle("a dripping hello", hello, "", " "),
        dawdle("a dripping head", CALL(workload, PLAIN_HTTP1), half, "a"),
        dawdle("a dripping head in TLS", CALL(workload, TLS_HTTP1), half, "a"),
        dawdle("a dripping second head", second, half, "a"),
        dawdle("HEADERS without an end", unended, "", ""),
    };
    while (tend(dawdlers, COUNT_OF(dawdlers)) > 0) {
        assert_page(ASK(bystander, "/bystander"));
        sleep_ms(400);
    }
    for (size_t i = 0; i < COUNT_OF(dawdlers); i++)
        if (dawdlers[i].lasted < HEAD_MS - 1000)
            fail("%s was ended after %d ms", dawdlers[i].what, (int)dawdlers[i].lasted);
    assert_event(workload, "layer", "http", "reason", "PEER_TOO_SLOW");
    assert_lacks(origin_summary(origin), "/slow");

    origin_let_go(origin, 1);
    assert_page(caller_await(download, held));
    channel_print(upload->channel, "0\r\n\r\n");
    assert_page(caller_receive(upload));
    assert_page(ASK(tunnel, "/"));
}

static const char *const *many_fields(size_t count, size_t size)
{
    const char **fields = allocate((count + 1) * sizeof(*fields));

    for (size_t i = 0; i < count; i++)
        fields[i] = format("x-%zu: %0*d", i, (int)size, 0);
    return fields;
}

Test(bounds, a_head_has_64_kib_and_256_fields)
{
    start(false);
    FOR_EACH_SPEECH(speech) {
        assert_refusal(ASK(CALL(workload, speech), "/large", .fields = many_fields(9, 7500)), 431,
                       "HEADERS_TOO_LARGE");
        assert_refusal(ASK(CALL(workload, speech), "/large", .fields = many_fields(257, 1)), 431,
                       "HEADERS_TOO_LARGE");
        check_refusal_or_reset(HERE, ASK(CALL(workload, speech), format("/large%070000d", 0)), 431,
                               "HEADERS_TOO_LARGE");
        assert_page(ASK(CALL(workload, speech), "/", .fields = many_fields(8, 7500)));
        assert_page(ASK(CALL(workload, speech), "/", .fields = many_fields(250, 1)));
    }
    assert_lacks(origin_summary(origin), "/large");
    assert_event(workload, "layer", "http", "reason", "HEADERS_TOO_LARGE");

    ORIGIN_REPLY(origin, .target = "/verbose", .fields = many_fields(9, 7500));
    FOR_EACH_SPEECH(speech)
        assert_equal(ASK(CALL(workload, speech), "/verbose")->status, 502);
    assert_others_go_on();
}

Test(bounds, a_head_without_an_end_is_not_read_for_ever)
{
    /* A CONTINUATION of stream 1, with the field "a: b" as a literal. */
    static const uint8_t more[] = {0, 0, 5, NGHTTP2_CONTINUATION, 0, 0, 0, 0, 1, 0, 1, 'a', 1, 'b'};
    const char *text = format("%016384d", 0);

    start(false);
    for (const char *const *head = LIST("GET /", "GET / HTTP/1.1\r\nX-Endless: ",
                                        "PUT / HTTP/1.1\r\nHost: " WEB_NAME
                                        "\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: ");
         *head; head++) {
        struct caller *caller = CALL(workload, TLS_HTTP1);

        channel_print(caller->channel, "%s", *head);
        channel_flood(caller->channel, text, strlen(text), ENDLESS);
        check_refusal(*head, caller_receive(caller), 431, "HEADERS_TOO_LARGE");
        assert_text(channel_read_rest(caller->channel), "");
    }

    struct caller *caller = CALL(workload, TLS_HTTP2);
    frames_send(caller->frames, NGHTTP2_HEADERS, 0, 1, "\x82", 1);
    channel_flood(caller->channel, more, sizeof(more), ENDLESS);
    channel_read_rest(caller->channel);
    assert_others_go_on();
}

Test(bounds, a_connection_has_1000_streams_at_once)
{
    start(true);
    ORIGIN_REPLY(origin, .target = "/held", .body = ORIGIN_PAGE, .held = true);

    struct caller *caller = CALL(workload, TLS_HTTP2);
    assert_equal(caller->frames->stream_limit, STREAM_LIMIT);
    for (size_t i = 0; i < STREAM_LIMIT; i++)
        BEGIN(caller, "/held");
    assert_eventually(origin_requests(origin) == 1 + STREAM_LIMIT);
    assert_equal(ASK(caller, "/excess")->status, 0);
    assert_others_go_on();
    assert_lacks(origin_summary(origin), "/excess");
}

/* No head is answered, since each reset comes in the same write. Stream 1 is left for the test. */
static void open_and_reset(struct caller *caller, uint32_t first, uint32_t count)
{
    /* GET, https, / and the authority "a" in HPACK; and then CANCEL. */
    uint8_t frames[] = {0,
                        0,
                        6,
                        NGHTTP2_HEADERS,
                        5,
                        0,
                        0,
                        0,
                        0,
                        0x82,
                        0x87,
                        0x84,
                        1,
                        1,
                        'a',
                        0,
                        0,
                        4,
                        NGHTTP2_RST_STREAM,
                        0,
                        0,
                        0,
                        0,
                        0,
                        0,
                        0,
                        0,
                        NGHTTP2_CANCEL};

    for (uint32_t i = first; i < first + count; i++) {
        const uint32_t stream = htobe32(2 * i + 3);

        memcpy(frames + 5, &stream, sizeof(stream));
        memcpy(frames + 20, &stream, sizeof(stream));
        channel_write(caller->channel, frames, sizeof(frames));
    }
}

Test(bounds, a_flood_of_stream_resets_ends_its_connection)
{
    start(true);

    struct caller *caller = CALL(workload, TLS_HTTP2);
    struct message *kept = BEGIN(caller, "/", .method = "PUT", .body = "a", .unfinished = true);
    open_and_reset(caller, 0, CANCEL_LIMIT);
    frames_send(caller->frames, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 1, "", 0);
    assert_page(caller_await(caller, kept));

    open_and_reset(caller, CANCEL_LIMIT, 1);
    channel_read_rest(caller->channel);
    assert_event(workload, "layer", "http", "reason", "QUOTA_EXCEEDED");
    assert_others_go_on();
}

/* Opens a connection that has had a request, so that the bound on a head does not end it. */
static struct caller *settle_in(struct workload *inside)
{
    struct caller *caller = CALL(inside, PLAIN_HTTP1, .address = WEB_V4);

    assert_refusal(ASK(caller, "/.."), 403, "AMBIGUOUS_PATH");
    return caller;
}

Test(bounds, an_attachment_has_8192_connections)
{
    origin = ORIGIN(0);
    served_policy("app", POLICY);
    served_start(TRUST_LAB_CA);
    workload = served_workload("app", "a");
    assert_answer(workload, WEB_V4, "resolve %s 4", WEB_NAME);

    struct caller *first = settle_in(workload);
    for (int i = 1; i < CONNECTION_LIMIT; i++)
        bystander = settle_in(workload);

    cr_assert_neq(ASK(CALL(workload, PLAIN_HTTP1), "/excess")->status, 200);
    assert_logged("reason", "QUOTA_EXCEEDED");
    assert_page(ASK(bystander, "/kept"));
    assert_page(ASK(CALL(served_workload("app", "b"), TLS_HTTP1), "/neighbour"));
    assert_text(origin_summary(origin), "GET /kept, GET /neighbour");

    /* One whose client has left gives way, though its origin has not noticed. */
    ORIGIN_REPLY(origin, .target = "/deaf", .deaf = true);
    BEGIN(first, "/deaf");
    channel_close(first->channel);
    assert_eventually(ASK(CALL(workload, PLAIN_HTTP1), "/")->status == 200);
}

Test(bounds, beyond_1024_upstream_connections_the_unused_ones_are_closed_early)
{
    struct caller *callers[ORIGINS_KEPT + 50];

    start(false);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = CALL(workload, PLAIN_HTTP1, .address = WEB_V4);
        assert_page(ASK(callers[i], "/"));
    }

    /* One that only pauses between requests is not among them. */
    struct caller *busy = CALL(workload, TLS_HTTP1);
    assert_page(ASK(busy, "/"));

    const size_t opened = origin_connections(origin);
    for (int i = 0; i < 5; i++) {
        sleep_ms(1500);
        assert_page(ASK(busy, "/"));
    }
    assert_eventually(origin_open_connections(origin) == ORIGINS_KEPT);
    assert_equal(origin_connections(origin), opened);

    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_page(ASK(callers[i], "/"));
    assert_others_go_on();
}

Test(bounds, a_request_that_takes_too_much_matching_is_refused_and_never_slips_past_a_deny_rule)
{
    origin = ORIGIN(0);

    const char *costly = "";
    char path[4096] = "/";

    for (int i = 0; i < 300; i++)
        costly = format("%s**a", costly);
    memset(path + 1, 'a', sizeof(path) - 2);

    const char *rules = format("&costly {method: GET, path_pattern: '/%sb*'}", costly);
    for (int i = 0; i < 200; i++)
        rules = format("%s, *costly", rules);

    struct caller *caller = CALL(
        gated_start(format(POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY ", deny_rules: [%s]")), rules)),
        TLS_HTTP1);
    assert_refusal(ASK(caller, path), 503, "QUOTA_EXCEEDED");
    assert_page(ASK(caller, "/aaaa"));
    assert_text(origin_summary(origin), "GET /aaaa");
}
