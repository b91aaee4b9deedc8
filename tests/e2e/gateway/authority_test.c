/* A consumer's CA: what it may sign, how a workload gets it, how long it lasts, and where its key
 * is. */
#include <signal.h>

#include "e2e/support/container.h"
#include "e2e/support/e2e.h"
#include "e2e/support/fixture.h"
#include "e2e/support/served.h"

E2E_SUITE(authority);

#define READ_ONLY   "access: read-only"
#define UPSTREAM_CA LIST("--upstream-ca", LAB_CA)
#define FETCH       "curl -sS https://" WEB_NAME

static struct process *start_daemon(void)
{
    served_policy("app", fixture_policy(NGINX_PORT, READ_ONLY));
    return served_start(UPSTREAM_CA);
}

static const char *authority_of(const char *consumer)
{
    const struct outcome outcome = PEERGATE("ca", consumer);

    assert_status(outcome, 0);
    assert_contains(outcome.out, "-----BEGIN CERTIFICATE-----\n");
    assert_lacks(outcome.out, "KEY-----");
    return outcome.out;
}

static void attach(const char *consumer, const char *cgroup)
{
    assert_status(PEERGATE("attach", consumer, "--cgroup", served_cgroup(cgroup)), 0);
}

static struct outcome fetch(const char *cgroup, const char *authority)
{
    return fixture_fetch_in(served_cgroup(cgroup), authority);
}

static void assert_distrusts(struct outcome fetched)
{
    assert_status(fetched, 60); /* curl's status for a certificate that it does not accept */
}

static const char *must_restart(size_t attachment)
{
    const json_t *attachments = json_object_get(served_report("status"), "attachments");

    cr_assert_lt(attachment, json_array_size(attachments));
    return event_field(json_array_get(attachments, attachment), "must_restart");
}

static long gateway_number(const char *key)
{
    return strtol(event_field(json_object_get(served_report("status"), "gateway"), key), NULL, 10);
}

Test(authority, the_served_chain_passes_strict_verification)
{
    start_daemon();
    attach("app", "one");
    lab_write("ca.pem", authority_of("app"));
    assert_status(SHELL(format("echo 0 >%s/cgroup.procs\n"
                               "openssl s_client -connect " WEB_NAME ":443 -showcerts >chain.pem",
                               served_cgroup("one"))),
                  0);

    assert_status(SHELL("openssl verify -x509_strict -check_ss_sig -auth_level 2 -purpose sslserver"
                        " -verify_hostname " WEB_NAME " -no-CApath -no-CAstore -CAfile ca.pem"
                        " -untrusted chain.pem chain.pem"),
                  0);
    assert_text(SHELL("openssl x509 -in chain.pem -noout -ext subjectAltName | sed 1d | xargs").out,
                "DNS:" WEB_NAME "\n");

    const char *text = SHELL("openssl x509 -in ca.pem -noout -text | tr -s ' \n' ' '").out;
    assert_contains(text, "NIST CURVE: P-256");
    assert_contains(text, "Basic Constraints: critical CA:TRUE, pathlen:0");
    assert_contains(text, "Name Constraints: critical Permitted: DNS:" WEB_NAME " ");
}

Test(authority, an_attached_workload_trusts_its_own_consumers_and_no_other)
{
    served_policy("other", fixture_policy(NGINX_PORT, READ_ONLY));
    served_policy("direct", policy_allowing(LIST(WEB_NAME), ""));
    start_daemon();
    attach("app", "one");

    assert_text(fetch("one", authority_of("app")).out, LAB_PAGE);
    assert_distrusts(fetch("one", authority_of("other")));
    assert_distrusts(fetch("one", lab_read(LAB_CA)));
    assert_logged("consumer", "app", "reason", "CLIENT_TLS_FAILED");

    for (const char *const *consumer = LIST("direct", "unknown"); *consumer; consumer++) {
        const struct outcome outcome = PEERGATE("ca", *consumer);

        cr_assert_gt(outcome.status, 0);
        assert_text(outcome.out, "");
        assert_contains(outcome.err, *consumer);
    }
}

Test(authority, it_outlives_a_worker_and_a_reload)
{
    start_daemon();
    attach("app", "one");

    const char *authority = authority_of("app");
    assert_text(fetch("one", authority).out, LAB_PAGE);

    const pid_t worker = (pid_t)gateway_number("pid");
    assert_text(lab_read(format("/proc/%d/comm", worker)), "peergate-gate\n");
    MUST(kill(worker, SIGKILL));
    assert_eventually(gateway_number("restarts") == 1 && gateway_number("pid") > 0);
    assert_text(fetch("one", authority).out, LAB_PAGE);

    served_policy("app", fixture_policy(NGINX_PORT, "access: full"));
    assert_reload(0);
    assert_text(fetch("one", authority).out, LAB_PAGE);
    assert_text(authority_of("app"), authority);
    cr_assert_str_neq(must_restart(0), "true");
}

Test(authority, under_run_it_outlives_a_worker)
{
    struct process *run = fixture_start(NGINX_PORT, READ_ONLY, "while read _; do " FETCH "; done");
    const char *find =
        format("pgrep --runstates R,S --parent %d --exact peergate-gate", process_pid(run));

    process_write(run, "\n");
    assert_text(format("%s\n", process_read_line(run)), LAB_PAGE);

    const char *worker = SHELL(find).out;
    assert_status(SHELL(format("kill -KILL %s", worker)), 0);
    assert_eventually(!lab_exists(format("/proc/%ld", strtol(worker, NULL, 10))) &&
                      SHELL(find).status == 0);
    process_write(run, "\n");
    assert_text(process_finish(run).out, LAB_PAGE);
}

#define KEY_FILE "state/ca/app.pem"

static size_t count_certificates(const char *text)
{
    size_t count = 0;

    for (; (text = strstr(text, "BEGIN CERTIFICATE")); text++)
        count++;
    return count;
}

Test(authority, it_outlives_the_daemon_and_rotates_with_an_overlap)
{
    struct process *daemon = start_daemon();

    attach("app", "one");

    const char *old = authority_of("app");
    assert_text(SHELL("stat -c '%a %u' state/ca " KEY_FILE " | xargs").out, "700 0 600 0\n");
    served_kill(daemon);
    daemon = start_daemon();
    assert_text(authority_of("app"), old);
    assert_text(fetch("one", old).out, LAB_PAGE);
    cr_assert_str_neq(must_restart(0), "true");

    const char *both = PEERGATE("ca", "--rotate", "app").out;
    assert_equal(count_certificates(both), 2);
    assert_text(fetch("one", old).out, LAB_PAGE);
    assert_contains(PEERGATE("status").out, "began before the newest CA");

    const struct outcome retired = PEERGATE("ca", "--retire", "app");
    assert_equal(count_certificates(retired.out), 1);
    assert_contains(retired.err, served_cgroup("one"));
    assert_distrusts(fetch("one", old));
    assert_text(fetch("one", both).out, LAB_PAGE);

    const char *fresh = PEERGATE("ca", "--rotate", "--retire", "app").out;
    assert_distrusts(fetch("one", both));
    assert_text(fetch("one", fresh).out, LAB_PAGE);

    /* As a reboot leaves the folder. */
    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("one")), 0);
    served_kill(daemon);
    assert_status(SHELL("mv state/boot-* state/boot-earlier"), 0);
    start_daemon();
    attach("app", "two");
    assert_text(authority_of("app"), fresh);
    cr_assert_str_neq(must_restart(0), "true");

    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("two")), 0);
    assert_status(SHELL("rm policies/app.yaml"), 0);
    assert_reload(0);
    cr_assert(lab_exists(KEY_FILE));
    assert_status(PEERGATE("ca", "--retire", "app"), 0);
    cr_assert_not(lab_exists(KEY_FILE));
}

/* Commit 7399ae3 gave it to systemd, after a reload had added OTHER_NAME to WEB_NAME. */
Test(authority, the_keyring_that_the_last_release_left_with_systemd_is_stored_whole)
{
    const char *released = lab_source("tests/e2e/daemon/format-1/keyring.txt");
    const char *pass = format("LISTEN_PID=$$ LISTEN_FDNAMES=app exec \"$@\" 3<%s", released);

    served_policy("app", fixture_policy(NGINX_PORT, READ_ONLY));
    served_await(process_start(
        (struct command){.argv = list_join(LIST("sh", "-c", pass, "sh"), served_arguments(NULL))}));
    assert_equal(count_certificates(lab_read(released)), 2);
    assert_contains(lab_read(KEY_FILE), strchr(lab_read(released), '\n'));
}

#define SIGN(name, key, issuer, extensions)                                                        \
    "openssl req -x509 -days 9 -noenc -newkey " key " -subj /CN=" name " -keyout " name            \
    ".key -out " name ".crt " issuer " " extensions "\n"
#define EC           "ec -pkeyopt ec_paramgen_curve:P-256"
#define BY(issuer)   "-CA " issuer ".crt -CAkey " issuer ".key"
#define BELOW(names) "-addext nameConstraints=critical,permitted\\;DNS:" names

static const char *policy_with_own_ca(void)
{
    assert_status(SHELL(SIGN("root", EC, "", "") SIGN("middle", EC, BY("root"), "")
                            SIGN("own", EC, BY("middle"), BELOW("lab.example"))
                                SIGN("next", "rsa:2048", BY("root"),
                                     "") "cat own.crt middle.crt root.crt >chain.crt"),
                  0);
    return format("ca: {cert: %s, key: %s}\n%s", lab_path("chain.crt"), lab_path("own.key"),
                  fixture_policy(NGINX_PORT, READ_ONLY));
}

Test(authority, the_owners_own_signs_and_is_read_again_at_a_reload)
{
    const char *issuer = format("echo 0 >%s/cgroup.procs; openssl s_client -connect " WEB_NAME
                                ":443 </dev/null | openssl x509 -noout -issuer -nameopt RFC2253",
                                served_cgroup("one"));

    served_policy("app", policy_with_own_ca());

    struct process *daemon = served_start(UPSTREAM_CA);
    const char *root = lab_read("root.crt");
    attach("app", "one");
    assert_text(authority_of("app"), root);
    assert_text(fetch("one", root).out, LAB_PAGE);
    cr_assert_not(lab_exists(KEY_FILE));
    assert_contains(PEERGATE("doctor").out, "chain.crt expires within 9 days");
    assert_contains(PEERGATE("ca", "--rotate", "app").err, "replace that and its key");

    const char *check_as_user = "cp policies/app.yaml .; chmod a+rx . app.yaml chain.crt; "
                                "setpriv --reuid alice --clear-groups peergate check app.yaml";
    assert_status(PEERGATE("check", "--strict", "policies"), 0);
    assert_contains(SHELL(check_as_user).err, "own.key: Permission denied, so it is not checked");
    assert_status(SHELL(check_as_user), 0);
    assert_contains(SHELL("rm chain.crt; peergate check policies").err, "chain.crt: No such file");
    lab_write("chain.crt", "junk");
    assert_status(SHELL(check_as_user), 2);

    assert_status(SHELL("cat root.crt next.crt >chain.crt"), 0);
    assert_contains(PEERGATE("check", "policies").err, "own.key is not the key of any");
    assert_contains(PEERGATE("reload", "--dry-run").err, "own.key is not the key of any");
    assert_reload(2);
    assert_text(SHELL(issuer).out, "issuer=CN=own\n");
    assert_status(SHELL("cp next.key own.key"), 0);
    assert_reload(0);
    assert_text(SHELL(issuer).out, "issuer=CN=next\n");
    assert_text(fetch("one", root).out, LAB_PAGE);
    cr_assert_str_neq(must_restart(0), "true");

    served_kill(daemon);
    assert_status(SHELL("chmod 644 own.key"), 0);
    served_start(UPSTREAM_CA);
    assert_contains(PEERGATE("ca", "app").err, "own.key is open to every user");
    assert_contains(PEERGATE("status").out, "inspected connections of app fail");
    cr_assert_neq(fetch("one", root).status, 0);
    assert_status(SHELL("chmod 600 own.key"), 0);
    assert_reload(0);
    assert_lacks(PEERGATE("status").out, "inspected connections");
    assert_text(fetch("one", root).out, LAB_PAGE);
}

Test(authority, a_run_reads_the_owners_key_as_its_invoker_and_hides_it)
{
    const char *run = "peergate run --upstream-ca " LAB_CA " -p own.yaml -- sh -c '" FETCH
                      "; cat own.key; cat own.crt'";

    lab_write("own.yaml", policy_with_own_ca());
    assert_contains(SHELL(format("SUDO_UID=$(id -u alice) SUDO_GID=$(id -g alice) %s", run)).err,
                    "own.key: Permission denied");

    const struct outcome outcome = SHELL(run);
    assert_contains(outcome.out, LAB_PAGE);
    assert_contains(outcome.out, "BEGIN CERTIFICATE");
    assert_lacks(outcome.out, "PRIVATE KEY");
    assert_contains(SHELL("mv own.yaml peergate.yaml; peergate trust peergate.yaml 2>&1").out,
                    format("reads its key: %s", lab_path("own.key")));
}

Test(authority, a_container_with_its_own_network_is_inspected)
{
    struct process *holder = process_start(
        (struct command){.argv = LIST("unshare", "--net", "sh", "-c", "echo made; exec cat")});

    assert_text(process_read_line(holder), "made");
    container_link_network(process_pid(holder));
    served_policy("app", fixture_policy(NGINX_PORT, READ_ONLY));
    served_await(
        process_start((struct command){.argv = in_own_cgroups(served_arguments(UPSTREAM_CA))}));

    const struct outcome outcome = container_run((struct container){
        .runtime = "crun",
        .consumer = "app",
        .network = process_pid(holder),
        .script = format("echo '%s' >/ca.pem; export CURL_CA_BUNDLE=/ca.pem\n" FETCH
                         " -w '%%{local_ip} %%{remote_ip}\\n'\n" FETCH " -d x",
                         authority_of("app")),
    });
    assert_status(outcome, 0);
    assert_contains(outcome.out, LAB_PAGE);
    assert_contains(outcome.out, " " WEB_V4 "\n");
    assert_contains(outcome.out, "METHOD_FORBIDDEN");
    assert_logged("consumer", "app", "layer", "http", "method", "POST", "verdict", "deny");
    assert_lacks(lab_read(LAB_ACCESS_LOG), "POST");
}

/* The files in these places that hold a private key: as PEM, or as the DER of one on P-256. */
static const char *keys_in(const char *places)
{
    return SHELL(format("LC_ALL=C find -H %s -type f -exec grep -laP "
                        "'PRIVATE KEY-----|\\x02\\x01\\x01\\x04\\x20' {} +",
                        places))
        .out;
}

/* What was written to /etc and /tmp is in the upper layers. */
#define WRITABLE ". /run/peergate /dev/shm /run/lab/layers/*/upper /run/lab/home"

Test(authority, a_runs_key_is_in_no_file_and_the_daemons_in_one)
{
    struct process *run = fixture_start(NGINX_PORT, READ_ONLY, FETCH "; echo $$; exec cat");

    process_read_line(run);

    const char *workload = format("/proc/%s", process_read_line(run));
    start_daemon();
    attach("app", "one");
    assert_text(fetch("one", authority_of("app")).out, LAB_PAGE);

    assert_text(keys_in(format(WRITABLE " %s/root/run/peergate", workload)), "./" KEY_FILE "\n");
    assert_text(SHELL(format("ls %s/fd | xargs", workload)).out, "0 1 2\n");

    assert_status(
        SHELL("cp /run/lab/ca.key key.pem; openssl pkey -in key.pem -outform DER >key.der"), 0);
    assert_contains(keys_in(WRITABLE), "key.pem");
    assert_contains(keys_in(WRITABLE), "key.der");
}
