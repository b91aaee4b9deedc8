/* What the daemon tells its operator, and who may ask. */
#include <signal.h>
#include <sys/un.h>

#include "e2e/support/e2e.h"
#include "e2e/support/served.h"

#define CONTROL_SOCKET "/run/peergate/daemon.sock"

static struct process *server;
static struct workload *workload;

static void enter(void)
{
    lab_enter();
    echo_start(LAB_FAR, ECHO_PORT);
    served_policy("app", policy_allowing(LIST(ONLY_V4_NAME), NULL));
    served_policy("idle", "network_policies:\n  model:\n    trust: configured_service\n"
                          "    endpoints: [{host: " PRIVATE_NAME ", port: 80}]\n"
                          "    exceptions: [{cidr: 10.20.0.0/16}]\n");
    server = served_start(LIST("--metrics", "127.0.0.1:9100"));
    workload = served_workload("app", "a");
    assert_answer(workload, "ok", "reach %s %d", ONLY_V4_NAME, ECHO_PORT);
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
}

TestSuite(operate, .init = enter, .fini = lab_leave, .timeout = 120);

static const char *metrics(void)
{
    return RUN("curl", "-sS", "--fail", "http://127.0.0.1:9100/metrics").out;
}

Test(operate, status_lists_consumers_and_attachments_with_their_counts)
{
    const json_t *status = served_report("status");
    const json_t *attachment = json_array_get(json_object_get(status, "attachments"), 0);

    assert_equal(json_array_size(json_object_get(status, "consumers")), 2);
    assert_text(event_field(attachment, "cgroup"), served_cgroup("a"));
    assert_text(event_field(attachment, "consumer"), "app");
    assert_text(event_field(attachment, "allowed"), "1");
    assert_text(event_field(attachment, "denied"), "1");
    assert_contains(PEERGATE("status").out, served_cgroup("a"));
}

Test(operate, peers_shows_name_address_port_entry_and_time_left)
{
    const json_t *peers = served_report("peers");
    const json_t *peer = json_array_get(peers, 0);
    const json_int_t left = json_integer_value(json_object_get(peer, "seconds_left"));

    assert_equal(json_array_size(peers), 2); /* TCP and UDP */
    assert_text(event_field(peer, "name"), ONLY_V4_NAME);
    assert_text(event_field(peer, "address"), ONLY_V4);
    assert_text(event_field(peer, "port"), ECHO_PORT_TEXT);
    assert_text(event_field(peer, "entry"), "site");
    cr_assert(left > 600 && left <= 60 + 600);
    assert_contains(PEERGATE("peers").out, "7000/udp");
}

Test(operate, peers_lists_thousands_each_once)
{
    const char *hosts = "";

    for (int i = 0; i < 2000; i++)
        hosts = format("%s93.185.%d.%d h%d.many.example\n", hosts, i / 250, i % 250, i);
    lab_write("/etc/hosts", hosts);
    served_policy("app", policy_allowing(LIST("*.many.example"), NULL));
    assert_reload(0);
    assert_eventually(json_array_size(served_report("peers")) == 4000);
    assert_text(SHELL("peergate peers | sort -u | grep -c ' hosts '").out, "4000\n");
}

Test(operate, events_shows_recent_denials_and_follows_new_ones)
{
    struct process *follower =
        process_start((struct command){.argv = LIST("peergate", "events", "--follow", "--json")});

    assert_contains(PEERGATE("events").out,
                    "app connect deny PEER_NOT_APPROVED " OTHER_V4 " 7000/tcp");
    assert_contains(process_read_line(follower), "\"address\":\"" OTHER_V4 "\"");
    assert_answer(workload, "EAI_NONAME", "resolve %s", OTHER_NAME);
    assert_contains(process_read_line(follower), "\"host\":\"" OTHER_NAME "\"");

    process_signal(server, SIGTERM);
    assert_status(process_wait(follower), 0);
}

Test(operate, doctor_reports_the_kernel_exceptions_denials_and_unused_consumers)
{
    const struct outcome outcome = PEERGATE("doctor");

    assert_status(outcome, 0);
    assert_contains(outcome.out, "the kernel has BTF");
    assert_contains(outcome.out, "revoked connections can be ended");
    assert_contains(outcome.out, "idle may reach private addresses at 10.20.0.0/16");
    assert_contains(outcome.out, "nothing is attached to idle");
    assert_lacks(outcome.out, "nothing is attached to app");
    assert_contains(outcome.out, OTHER_V4 " (PEER_NOT_APPROVED)");
    cr_assert(json_is_true(json_object_get(served_report("doctor"), "ok")));

    served_kill(server);
    assert_contains(PEERGATE("doctor").out, "the daemon is not running");
    assert_status(PEERGATE("status"), 1);
}

Test(operate, doctor_raises_no_alarm_for_a_user_or_where_no_daemon_has_run)
{
    served_kill(server);
    assert_contains(PEERGATE("doctor").out, "warning  instance");
    assert_status(RUN("rm", "-r", "/sys/fs/bpf/peergate/daemon"), 0);

    for (const char *const *user = LIST("root", "bob"); *user; user++) {
        const struct outcome outcome =
            process_run((struct command){.argv = LIST("peergate", "doctor"), .user = *user});

        assert_status(outcome, 0);
        assert_contains(outcome.out, "note     instance");
        assert_lacks(outcome.out, "warning");
    }
}

Test(operate, a_run_answers_the_same_questions)
{
    struct workload *run = workload_start(NULL, LIST("--allow", WEB_NAME));
    const char *pid = format("%d", process_pid(run->process));

    assert_answer(run, "EPERM", "reach %s 80", WEB_NAME);
    assert_contains(PEERGATE("status", "--run", pid).out, workload_cgroup(run));
    assert_contains(PEERGATE("peers", "--run", pid).out, WEB_V6);
    assert_contains(PEERGATE("events", "--run", pid).out, "PORT_FORBIDDEN");
    assert_contains(PEERGATE("doctor", "--run", pid).out, "PORT_FORBIDDEN");
    assert_contains(PEERGATE("reload", "--run", pid).err, "no policy file");
    assert_answer(run, "ENOENT", "unix " CONTROL_SOCKET);

    workload_finish(run);
    assert_contains(PEERGATE("status", "--run", pid).err, "no `peergate run` has the pid");
}

Test(operate, metrics_count_by_consumer_and_hold_no_text_of_the_workload)
{
    assert_answer(workload, "0 answered, 0 failed, 500 refused", "flood %s 0 500 secret.example",
                  DNSMASQ_V4);

    const char *text = metrics();
    assert_contains(text, "peergate_attachments{consumer=\"app\"} 1\n");
    assert_contains(text, "peergate_connections_total{consumer=\"app\",verdict=\"deny\"} 1\n");
    assert_contains(
        text,
        "{consumer=\"app\",layer=\"dns\",verdict=\"deny\",reason=\"HOST_NOT_ALLOWED\"} 500\n");
    assert_contains(text, "peergate_approvals 2\n");
    assert_lacks(text, "secret.example");

    /* A counter never goes down. */
    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("a")), 0);
    assert_contains(metrics(), "peergate_connections_total{consumer=\"app\",verdict=\"deny\"} 1\n");
}

Test(operate, the_log_reopens_for_rotation)
{
    assert_logged("address", OTHER_V4);
    MUST(rename(SERVED_LOG, "rotated.log"));
    process_signal(server, SIGUSR1);
    assert_eventually(lab_exists(SERVED_LOG));
    assert_answer(workload, "EAI_NONAME", "resolve %s", OTHER_NAME);
    assert_logged("host", OTHER_NAME);
    assert_lacks(lab_read("rotated.log"), OTHER_NAME);
}

Test(operate, a_full_disk_loses_log_lines_and_nothing_else)
{
    const char *log = lab_path("small/log");

    served_kill(server);
    assert_status(SHELL("mkdir small; mount -t tmpfs -o size=128k small small; cp -a state small; "
                        "head -c 65536 /dev/zero >small/ballast"),
                  0);
    server = served_start(
        LIST("--log", log, "--state-dir", lab_path("small/state"), "--metrics", "127.0.0.1:9100"));
    assert_answer(workload, "0 answered, 0 failed, 900 refused", "flood %s 0 900 no.example",
                  DNSMASQ_V4);
    const char *lost = event_field(served_report("status"), "log_lines_lost");
    assert_equal(
        (long)events_count(log, LIST("reason", "HOST_NOT_ALLOWED")) + strtol(lost, NULL, 10), 900);
    cr_assert_str_neq(lost, "0");
    assert_contains(metrics(), format("peergate_log_lines_lost_total %s\n", lost));

    /* DNS is still served, access can still be revoked, and an attach that cannot be stored fails.
     */
    assert_answer(workload, "ok", "reach %s %d", ONLY_V4_NAME, ECHO_PORT);
    served_policy("app", policy_allowing(LIST(WEB_NAME), NULL));
    assert_reload(0);
    assert_answer(workload, "EPERM", "tcp %s %d", ONLY_V4, ECHO_PORT);
    assert_contains(PEERGATE("attach", "app", "--cgroup", served_cgroup("b")).err, "No space left");
    assert_equal(served_hooks(served_cgroup("b")), 0);

    served_kill(server);
    served_start(LIST("--log", log, "--state-dir", lab_path("small/state")));
    assert_answer(workload, "0 answered, 0 failed, 100 refused", "flood %s 0 100 no.example",
                  DNSMASQ_V4);
    cr_assert_str_neq(event_field(served_report("status"), "log_lines_lost"), "0");

    MUST(unlink("small/ballast"));
    assert_answer(workload, "EAI_NONAME", "resolve %s", OTHER_NAME);
    events_await(log, LIST("reason", "EVENTS_LOST"));
    assert_status(RUN("umount", "--lazy", "small"), 0);
}

static const char *send_raw(const void *bytes, size_t size)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = CONTROL_SOCKET};
    AUTO_CLOSE int fd = MUST(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    char *reply = allocate(4096);

    MUST(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    MUST(send(fd, bytes, size, MSG_NOSIGNAL));
    shutdown(fd, SHUT_WR);
    MUST(recv(fd, reply, 4095, 0));
    return reply;
}

Test(operate, garbage_on_the_control_socket_gets_an_error_and_changes_nothing)
{
    const char *const *requests = LIST(
        "\n", "hello\n", "no newline", "[]\n", "{}\n", "\xff\xfe\n",
        "{\"command\":7,\"version\":1}\n", "{\"command\":\"status\"}\n",
        "{\"command\":\"status\",\"version\":2}\n", "{\"command\":\"explode\",\"version\":1}\n",
        "{\"command\":\"attach\",\"version\":1}\n",
        "{\"command\":\"detach\",\"version\":1,\"cgroup\":[]}\n",
        format("{\"command\":\"detach\",\"version\":1,\"cgroup\":\"%s\"}\n", served_cgroup("a")));
    char *nested = memset(allocate(100001), '[', 100000);

    for (; *requests; requests++)
        assert_contains(send_raw(*requests, strlen(*requests)), "{\"error\":\"");
    nested[100000] = '\n';
    assert_contains(send_raw(nested, 100001), "{\"error\":\"");
    assert_answer(workload, "EPERM", "tcp %s %d", OTHER_V4, ECHO_PORT);
    assert_contains(PEERGATE("status").out, served_cgroup("a"));
}

Test(operate, only_root_can_use_the_control_socket)
{
    const char *request = "import socket\n"
                          "s = socket.socket(socket.AF_UNIX)\n"
                          "s.connect('" CONTROL_SOCKET "')\n"
                          "s.send(b'{\"command\":\"status\",\"version\":1}\\n')\n"
                          "print(s.recv(99))\n";
    const struct outcome command = process_run((struct command){
        .argv = LIST("peergate", "detach", "--cgroup", served_cgroup("a")), .user = "bob"});

    assert_status(command, 1);
    assert_contains(command.err, "only root");
    assert_answer(WORKLOAD(.unconfined = true, .command.user = "bob"), "EACCES",
                  "unix " CONTROL_SOCKET);

    /* Nor do loosened modes let anyone in. */
    assert_status(RUN("chmod", "777", "/run/peergate", CONTROL_SOCKET), 0);
    assert_lacks(
        process_run((struct command){.argv = LIST("python3", "-c", request), .user = "bob"}).out,
        "item");
    assert_contains(RUN("python3", "-c", request).out, "item");
}

Test(operate, a_daemon_with_nothing_to_protect_refuses_a_bad_start)
{
    assert_status(PEERGATE("detach", "--cgroup", served_cgroup("a")), 0);
    served_kill(server);
    assert_status(
        process_run((struct command){.argv = served_arguments(LIST("--metrics", "9100"))}), 2);
    assert_status(
        process_run((struct command){.argv = served_arguments(LIST("--policy-dir", "/absent"))}),
        2);
}
