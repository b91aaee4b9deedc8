/* One hostile attachment beside many quiet ones, for a fifth of SOAK_SECONDS. See docs/testing.md.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "soak/scene.h"
#include "util/text.h"

#define HOSTILE "hostile"
#define CURL    "curl --silent --insecure --ipv4 --noproxy '*' "
#define SITE    "https://" WEB_NAME

enum {
    QUIET = 50,
    CONSUMERS = 5, /* among which the quiet ones are divided */
    SECONDS_MAX = 7200,
    LOG_BYTES_PER_SECOND = 512 * 1024,
};

/* Each is repeated until the time is up. */
static const char *const abuses[] = {
    "probe spray 200000 9",
    "probe flood " DNSMASQ_V4 " 0 20000 denied.example",
    CURL "--http1.1 --parallel --parallel-immediate --parallel-max 100 --limit-rate 100 "
         "--max-time 5 '" SITE "/big?[1-100]' >/dev/null",
    "probe race 4 500 " POOL_DOMAIN " 443",
    CURL "--max-time 5 --request POST '" SITE "/[1-500]' >/dev/null",
};

static const char *consumer_of(int quiet)
{
    return format("quiet%d", quiet % CONSUMERS);
}

static void write_policy(const char *consumer)
{
    served_policy(consumer,
                  POLICY_OF("{host: " WEB_NAME ", port: " ECHO_PORT_TEXT "}, "
                            "{host: " WEB_NAME ", port: 443, l7: {" READ_ONLY "}}, "
                            "{host: '*." POOL_DOMAIN "', port: 443, l7: {" READ_ONLY "}}"));
}

static struct process *start_abuse(const char *abuse, int64_t seconds)
{
    const char *script = format("while [ \"$(date +%%s)\" -lt %" PRId64 " ]; do %s; done; exit 0",
                                (int64_t)time(NULL) + seconds, abuse);

    return process_start((struct command){.argv = scene_inside(HOSTILE, LIST("sh", "-c", script)),
                                          .timeout_ms = CLIENT_TIMEOUT_MS});
}

/* A connection and a request that must pass, and a denial in each of the three layers. */
static void work(struct workload *quiet, int index, int turn)
{
    const char *script =
        CURL "--output /dev/null --write-out '%{http_code} ' " SITE "/; " CURL
             "--output /dev/null --write-out '%{http_code}' --request POST " SITE "/";

    assert_answer(quiet, "ok", "reach %s %d 4", WEB_NAME, ECHO_PORT);
    assert_answer(quiet, "EPERM", "tcp 93.185.%d.%d 80", index, 1 + turn % 250);
    assert_answer(quiet, "EAI_NONAME", "resolve n%d.denied.example. 4", turn);
    assert_text(process_run((struct command){.argv = scene_inside(format("q%d", index),
                                                                  LIST("sh", "-c", script))})
                    .out,
                "200 403");
}

static int64_t sum_of_lines(const char *text)
{
    int64_t sum = 0;

    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        sum += strtoll(line, NULL, 10);
    return sum;
}

static void assert_each_was_logged(int turns)
{
    const char *log = lab_path(SERVED_LOG);
    const char *const *const kinds[] = {
        LIST("layer", "connect", "verdict", "deny"), LIST("layer", "dns", "verdict", "deny"),
        LIST("layer", "http", "method", "POST", "verdict", "deny"),
        LIST("layer", "http", "method", "GET", "verdict", "allow"),
        LIST("layer", "connect", "port", ECHO_PORT_TEXT, "verdict", "allow")};

    for (int i = 0; i < CONSUMERS; i++) {
        const char *const *own = LIST("consumer", consumer_of(i));

        assert_equal(events_count(log, list_join(own, LIST("summed", "true"))), 0);
        for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
            assert_equal(events_total(log, list_join(own, kinds[kind])), turns / CONSUMERS);
    }
}

TestSuite(fleet, .init = lab_enter, .fini = lab_leave, .timeout = SECONDS_MAX);

Test(fleet, the_quiet_attachments_lose_no_request_and_no_event)
{
    struct process *abusers[COUNT_OF(abuses)];
    struct workload *quiet[QUIET];
    uint64_t whole;
    int64_t slowest = 0;
    int turns = 0;

    cr_assert(text_to_number(getenv("SOAK_SECONDS"), SECONDS_MAX, &whole));
    nameserver_start(WEB_NAME " 60 A " WEB_V4 "\n*." POOL_DOMAIN " 60 A " OTHER_V4 "\n");
    echo_start(LAB_FAR, ECHO_PORT);
    assert_status(RUN("truncate", "--size=64M", "/run/lab/www/big"), 0);
    write_policy(HOSTILE);
    for (int i = 0; i < CONSUMERS; i++)
        write_policy(consumer_of(i));

    struct process *daemon = served_start(TRUST_LAB_CA);
    assert_status(PEERGATE("attach", HOSTILE, "--cgroup", served_cgroup(HOSTILE)), 0);
    for (int i = 0; i < QUIET; i++)
        quiet[i] = served_workload(consumer_of(i), format("q%d", i));

    const int64_t start = now_ms();
    const int64_t seconds = (int64_t)whole / 5;
    for (size_t i = 0; i < COUNT_OF(abuses); i++)
        abusers[i] = start_abuse(abuses[i], seconds);
    for (; turns % QUIET != 0 || now_ms() < start + seconds * 1000; turns++) {
        const int64_t began = now_ms();

        work(quiet[turns % QUIET], turns % QUIET, turns);
        slowest = MAX(slowest, now_ms() - began);
    }

    const int64_t sprayed = sum_of_lines(process_wait(abusers[0]).out);
    for (size_t i = 1; i < COUNT_OF(abuses); i++)
        assert_status(process_wait(abusers[i]), 0);
    process_signal(daemon, SIGTERM);
    assert_status(process_wait(daemon), 0);

    const char *log = lab_path(SERVED_LOG);
    struct stat file;
    MUST(stat(log, &file));
    printf("%d turns of the quiet, the slowest in %" PRId64 " ms; %" PRId64 " KiB of log\n", turns,
           slowest, (int64_t)file.st_size / 1024);
    for (const char *const *layer = LIST("connect", "dns", "http"); *layer; layer++) {
        const int64_t denials =
            events_total(log, LIST("consumer", HOSTILE, "layer", *layer, "verdict", "deny"));

        printf("%-8s %10" PRId64 " denials of the hostile\n", *layer, denials);
        cr_assert_gt(denials, 0);
    }
    fflush(stdout);
    assert_equal(
        events_total(log, LIST("consumer", HOSTILE, "layer", "connect", "verdict", "deny")),
        sprayed);
    assert_contains(lab_read(LAB_ACCESS_LOG), "GET /big");
    assert_each_was_logged(turns);
    cr_assert_lt(file.st_size, (seconds + 4) * LOG_BYTES_PER_SECOND);
}
