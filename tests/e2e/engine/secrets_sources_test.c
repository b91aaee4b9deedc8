/* Secrets that are missing, that change, and whose refresh fails. */
#include <signal.h>

#include "e2e/support/keyed.h"

static struct origin *origin;

static const char *from_file(const char *path)
{
    return format(SECRET_FROM("file: %s") INJECTING, lab_path(path));
}

/* `more` has the secret's other keys. OTHER_NAME gets another secret. */
static const char *from_script(const char *script, const char *more)
{
    return format("secrets:\n"
                  "  token: {command: [sh, %s], %s}\n"
                  "  steady: {env: TOKEN}\n" INJECTING "  other: {endpoints: [" INSPECTED(
                      OTHER_NAME, READ_ONLY ", inject: {username: me, secret: steady}") "]}\n",
                  lab_write("fetch.sh", format("cd %s\n%s\n", lab_path("."), script)), more);
}

static bool sends(struct caller *caller, const char *value)
{
    return ASK(caller, "/")->status == 200 &&
           strcmp(all_values(last_arrival(origin).request, "authorization"),
                  format("Bearer %s", value)) == 0;
}

static void assert_goes_stale(struct workload *workload, struct caller *caller)
{
    assert_eventually(ASK(caller, "/")->status != 200);

    const size_t before = origin_requests(origin);
    const struct message *refusal = ASK(caller, "/");

    assert_refusal(refusal, 502, "SECRET_STALE");
    assert_lacks(whole_message(refusal), SECRET);
    assert_equal(origin_requests(origin), before);
    assert_event(workload, "reason", "SECRET_STALE", "host", WEB_NAME);
}

static bool doctor_complains(void)
{
    const char *report = confined_report("doctor").out;

    assert_lacks(report, SECRET);
    return strstr(report, "token") != NULL;
}

TEST_UNDER_BOTH(secrets, a_changed_file_applies_to_an_open_connection)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(starter, from_file("token"));
    struct caller *caller = CALL(workload, TLS_HTTP2);

    cr_assert(sends(caller, SECRET));
    lab_write("token", "written in place\n");
    assert_eventually(sends(caller, "written in place"));
    replace_file("token", "the first renamed");
    assert_eventually(sends(caller, "the first renamed"));
    replace_file("token", "the second renamed");
    assert_eventually(sends(caller, "the second renamed"));
}

TEST_UNDER_BOTH(secrets, the_values_from_before_a_refresh_are_still_redacted)
{
    origin = ORIGIN(0);
    ORIGIN_REPLY(origin, .target = "/history", .body = SECRET ", the second, the third");

    struct caller *caller = CALL(KEYED(starter, from_file("token")), TLS_HTTP2);

    cr_assert(sends(caller, SECRET));
    for (const char *const *value = LIST("the second", "the third"); *value; value++) {
        replace_file("token", *value);
        assert_eventually(sends(caller, *value));
    }
    assert_text(ASK(caller, "/history")->body, REDACTED ", " REDACTED ", " REDACTED);
}

Test(secrets, a_stream_from_before_a_refresh_loses_the_new_value)
{
    origin = ORIGIN(0);
    ORIGIN_REPLY(origin, .target = "/log", .unsized = true, .held = true,
                 .pieces = LIST("open\n", "the-new-value\n"));

    struct workload *workload = KEYED(UNDER_ATTACH, from_file("token"));
    struct process *curl = keyed_script(workload, "curl -sSN " WEB_URL "/log");
    struct caller *caller = CALL(workload, TLS_HTTP2);

    origin_let_go(origin, 1);
    assert_text(process_read_line(curl), "open");
    replace_file("token", "the-new-value");
    assert_eventually(sends(caller, "the-new-value"));
    origin_let_go(origin, 1);
    assert_text(process_finish(curl).out, REDACTED "\n");
}

Test(secrets, the_value_from_before_a_reload_is_still_redacted)
{
    origin = ORIGIN(0);
    ORIGIN_REPLY(origin, .body = SECRET);

    struct caller *caller = CALL(KEYED(UNDER_ATTACH, FROM_ENV INJECTING), TLS_HTTP2);

    confined_reload(SECRET_FROM("command: [echo, after the reload]") INJECTING);
    cr_assert(sends(caller, "after the reload"));
    assert_text(ASK(caller, "/")->body, REDACTED);
}

TEST_UNDER_BOTH(secrets, a_file_that_goes_bad_gives_502_until_it_is_repaired)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(starter, from_file("token"));
    struct caller *caller = CALL(workload, TLS_HTTP2);

    replace_file("token", SECRET "\r\nX-Smuggled: 1\n");
    assert_goes_stale(workload, caller);
    replace_file("token", "the repaired one");
    assert_eventually(sends(caller, "the repaired one"));

    MUST(unlink("token"));
    assert_goes_stale(workload, caller);
    replace_file("token", "the restored one");
    assert_eventually(sends(caller, "the restored one"));
    assert_secret_untold(workload);
}

TEST_UNDER_BOTH(secrets, a_failed_refresh_gives_502_until_a_retry_succeeds)
{
    origin = ORIGIN(0);

    /* Even a failing command may print the secret, on either stream. */
    struct workload *workload =
        KEYED(starter, from_script("cat token; test ! -e broken || { cat token >&2; exit 1; }",
                                   "refresh: 1s"));
    struct caller *caller = CALL(workload, TLS_HTTP2);

    cr_assert(sends(caller, SECRET));
    cr_assert_not(doctor_complains());

    lab_write("broken", "");
    assert_goes_stale(workload, caller);
    cr_assert(doctor_complains());
    assert_page(ASK(CALL(workload, TLS_HTTP1, .name = OTHER_NAME), "/"));

    replace_file("token", "the refreshed one");
    MUST(unlink("broken"));
    assert_eventually(sends(caller, "the refreshed one"));
    cr_assert_not(doctor_complains());
    assert_secret_untold(workload);
}

/* Its second call waits for a child, whose pid it leaves in `sleeper`. */
#define HANGS                                                                                      \
    "test ! -e called || { sleep 600 & echo $! >pid; mv pid sleeper; wait; }\n"                    \
    "touch called; cat token"

static pid_t await_sleeper(void)
{
    assert_eventually(lab_exists("sleeper"));
    return (pid_t)strtol(lab_read("sleeper"), NULL, 10);
}

TEST_UNDER_BOTH(secrets, a_hanging_command_stalls_nothing_else)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(starter, from_script(HANGS, "refresh: 1s, timeout: 1m"));
    const pid_t sleeper = await_sleeper();

    assert_page(ASK(CALL(workload, TLS_HTTP1, .name = OTHER_NAME), "/"));
    cr_assert(sends(CALL(workload, TLS_HTTP1), SECRET));
    assert_status(confined_report("status"), 0);
    MUST(kill(sleeper, 0));

    assert_secret_untold(workload);
    assert_eventually(kill(sleeper, 0) < 0);
}

Test(secrets, a_command_that_overruns_its_timeout_is_killed_and_has_failed)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(UNDER_ATTACH, from_script(HANGS, "refresh: 1s, timeout: 1s"));
    const pid_t sleeper = await_sleeper();

    assert_goes_stale(workload, CALL(workload, TLS_HTTP2));
    assert_eventually(kill(sleeper, 0) < 0);
}

static const char *const *bad_sources(void)
{
    return list_join(
        LIST("env: UNSET", "env: EMPTY", "env: BROKEN", format("file: %s", lab_path("absent")),
             format("file: %s", lab_write("empty", "\n")),
             format("file: %s", lab_write("lines", SECRET "\nmore\n")),
             format("file: %s", lab_write("return", SECRET "\rmore\n")), "command: [\"false\"]",
             "command: [/no/such/program]", format("command: [cat, %s]", lab_path("lines"))),
        NULL);
}

#define BAD_VARIABLES LIST("EMPTY=", "BROKEN=" SECRET "\nmore")

static const char *policy_with(const char *source)
{
    return format("secrets: {deploy_key: {%s}}\n" POLICY_OF(INSPECTED(
                      WEB_NAME, READ_ONLY ", inject: {username: me, secret: deploy_key}")),
                  source);
}

static void check_named(const char *source, struct outcome outcome)
{
    const char *told = format("%s%s", outcome.out, outcome.err);

    cr_assert_gt(outcome.status, 0, "%s", source);
    check_part(source, told, "deploy_key", true);
    check_part(source, told, SECRET, false);
}

Test(secrets, run_does_not_start_without_a_sound_secret)
{
    const char *const *run =
        LIST("peergate", "run", "-p", "app.yaml", "--user", "bob", "--", "touch", "ran");

    for (const char *const *source = bad_sources(); *source; source++) {
        lab_write("app.yaml", policy_with(*source));

        const struct outcome outcome =
            process_run((struct command){.argv = run, .env = BAD_VARIABLES});
        check_status(*source, outcome, 125);
        check_named(*source, outcome);
        cr_assert_not(lab_exists("ran"));
    }
    lab_write("lines", SECRET "\n");
    assert_status(process_run((struct command){.argv = run}), 0);
    cr_assert(lab_exists("ran"));
}

Test(secrets, the_daemon_starts_without_a_sound_secret_and_says_so)
{
    size_t count = 0;

    for (const char *const *source = bad_sources(); *source; source++)
        served_policy(format("app%zu", count++), policy_with(*source));

    struct process *daemon =
        process_start((struct command){.argv = served_arguments(NULL), .env = BAD_VARIABLES});
    served_await(daemon);

    const struct outcome attach = PEERGATE("attach", "app0", "--cgroup", served_cgroup("a"));
    const char *status = PEERGATE("status").out;
    assert_status(attach, 0);
    assert_contains(attach.err, "the secret deploy_key of app0 are refused");
    check_named("doctor", PEERGATE("doctor"));
    while (count-- > 0)
        assert_contains(status, format("the secret deploy_key of app%zu are refused", count));
    assert_lacks(status, SECRET);
    assert_lacks(process_errors(daemon), SECRET);

    lab_write("lines", SECRET "\n");
    assert_eventually(!strstr(PEERGATE("status").out, "of app5 are refused"));
}

Test(secrets, a_reload_with_a_bad_secret_is_refused_and_the_old_one_stays)
{
    origin = ORIGIN(0);

    struct workload *workload =
        KEYED(UNDER_ATTACH, FROM_ENV INJECTING, .wrapper = list_join(LIST("env"), BAD_VARIABLES));
    struct caller *caller = CALL(workload, TLS_HTTP2);

    for (const char *const *source = bad_sources(); *source; source++) {
        served_policy("app", policy_with(*source));
        check_named(*source, PEERGATE("reload"));
        cr_assert(sends(caller, SECRET));
    }
    confined_reload(SECRET_FROM("command: [echo, after the reload]") INJECTING);
    cr_assert(sends(caller, "after the reload"));
    assert_secret_untold(workload);
}

Test(secrets, a_daemon_takes_attachments_over_even_if_a_secret_is_missing)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(UNDER_ATTACH, from_file("token"));

    served_kill(confined_peergate());
    MUST(unlink("token"));
    served_start(TRUST_LAB_CA);

    struct caller *caller = CALL(workload, TLS_HTTP2);
    assert_goes_stale(workload, caller);
    assert_equal(origin_requests(origin), 0);
    replace_file("token", SECRET);
    assert_eventually(sends(caller, SECRET));
}

TEST_UNDER_BOTH(secrets, a_new_worker_gets_the_secret_too)
{
    origin = ORIGIN(0);

    struct workload *workload = KEYED(starter, FROM_ENV INJECTING);
    cr_assert(sends(CALL(workload, TLS_HTTP1), SECRET));

    const pid_t old = gateway_of(confined_peergate());
    cr_assert_gt(old, 0);
    MUST(kill(old, SIGKILL));
    assert_eventually(kill(old, 0) < 0);
    cr_assert(sends(CALL(workload, TLS_HTTP1), SECRET));
}

Test(secrets, the_command_runs_as_the_user_who_invoked_run)
{
    const char *policy = SECRET_FROM("command: [sh, -c, \"echo made by $(id -un)\"]") INJECTING;
    const char *const *flags = list_join(TRUST_LAB_CA, LIST("--user", "bob"));

    origin = ORIGIN(0);
    cr_assert(
        sends(CALL(WORKLOAD(.policy = policy, .flags = flags, .command.user = "alice"), TLS_HTTP1),
              "made by alice"));
    cr_assert(sends(CALL(WORKLOAD(.policy = policy, .flags = flags), TLS_HTTP1), "made by root"));
}
