/* Events name the process, its user, and where it runs. */
#include <signal.h>

#include "e2e/support/e2e.h"
#include "e2e/support/rootless.h"
#include "e2e/support/served.h"

E2E_SUITE(who);

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

#define POLICY                                                                                     \
    "version: 1\nconsumer: app\nnetwork_policies:\n  web:\n    endpoints:\n"                       \
    "      - {host: " WEB_NAME ", port: 80, l7: {rules: [{method: GET, path_pattern: /}]}}\n"

/* Runs a command of bob's in the cgroup, and returns its pid once it has ended. */
static const char *run_in(const char *cgroup, const char *command)
{
    SHELL(format("echo $$ >%s/cgroup.procs; printf $$ >pid; "
                 "exec setpriv --reuid bob --regid bob --clear-groups %s",
                 cgroup, command));
    return lab_read("pid");
}

static const char *uid_of_bob(void)
{
    return SHELL("printf $(id -u bob)").out;
}

Test(who, each_layer_names_a_process_that_is_gone_and_so_is_its_cgroup)
{
    served_policy("app", POLICY);

    struct process *daemon = served_start(NULL);
    const char *parent = served_cgroup("apps.slice");
    const char *unit = served_cgroup("apps.slice/a\\x2db.service");
    const char *box = served_cgroup("apps.slice/docker-" ID ".scope");
    const char *uid = uid_of_bob();
    assert_status(PEERGATE("attach", "app", "--cgroup", parent), 0);

    run_in(box, "curl -s http://" WEB_NAME); /* which starts the gateway */

    /* The workers and the hooks go on, and nothing is read until all is over. */
    process_signal(daemon, SIGSTOP);
    const char *quoted = format("'%s'", unit);
    const char *udp = run_in(quoted, "dig udp.lab.example");
    const char *tcp = run_in(quoted, "dig +tcp @::1 tcp.lab.example");
    const char *hasty =
        run_in(box, "bash -c 'printf \"\\1\\2\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0"
                    "\\3udp\\3lab\\7example\\0\\0\\1\\0\\1\" >/dev/udp/10.0.0.53/53'");
    const char *dial = run_in(box, "curl -s http://93.184.0.20");
    const char *request = run_in(box, "curl -s -X PUT http://" WEB_NAME);
    MUST(rmdir(unit));
    MUST(rmdir(box));
    process_signal(daemon, SIGCONT);

    assert_logged("host", "udp.lab.example", "pid", udp, "binary", "/usr/bin/dig", "uid", uid,
                  "cgroup", unit, "unit", "a\\x2db.service", "container", "");
    assert_logged("host", "tcp.lab.example", "pid", tcp, "binary", "/usr/bin/dig", "uid", uid);
    assert_logged("host", "udp.lab.example", "pid", hasty, "binary", "/usr/bin/bash", "count", "1",
                  "container", ID);
    assert_logged("layer", "connect", "verdict", "deny", "pid", dial, "uid", uid, "cgroup", box,
                  "container", ID);
    assert_logged("layer", "http", "method", "PUT", "pid", request, "uid", uid, "cgroup", box,
                  "container", ID);
}

Test(who, a_container_is_named_as_its_hook_has_named_it)
{
    served_policy("app", POLICY);
    served_start(NULL);

    const char *cgroup = served_cgroup("box");
    const struct outcome attached = RUN(
        "python3", "-c",
        "import json, os, socket, sys\n"
        "s = socket.socket(socket.AF_UNIX)\n"
        "s.connect('/run/peergate/daemon.sock')\n"
        "s.send(json.dumps(dict(command='attach', version=1, consumer='app', cgroup=sys.argv[1],\n"
        "    cgroup_id=os.stat(sys.argv[1]).st_ino, starting=True,\n"
        "    container=dict(id='c0', name='web', image='nginx:1'))).encode() + b'\\n')\n"
        "print(s.recv(999))\n",
        cgroup);
    assert_lacks(attached.out, "error");
    run_in(served_cgroup("box/init"), "dig " OTHER_NAME);
    assert_logged("host", OTHER_NAME, "container", "c0", "container_name", "web", "image",
                  "nginx:1");
}

/* A query for a name of one letter, with this id, on descriptor 3. */
#define QUERY(id, letter)                                                                          \
    "\"\\0\\" id "\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\1" letter "\\7example\\0\\0\\1\\0\\1\" >&3"

Test(who, a_query_on_a_shared_socket_is_never_blamed_on_the_other_process)
{
    served_policy("app", POLICY);

    struct process *daemon = served_start(NULL);
    const char *cgroup = served_cgroup("app");
    assert_status(PEERGATE("attach", "app", "--cgroup", cgroup), 0);

    process_signal(daemon, SIGSTOP);
    const char *shell = run_in(
        cgroup,
        "bash -c 'exec 3<>/dev/udp/10.0.0.53/53; printf " QUERY(
            "1", "a") "; /usr/bin/printf " QUERY("2",
                                                 "b") "; printf " QUERY("3",
                                                                        "c") "; "
                                                                             "/usr/bin/"
                                                                             "printf " QUERY(
                                                                                 "3",
                                                                                 "d") ";"
                                                                                      " "
                                                                                      "p"
                                                                                      "r"
                                                                                      "i"
                                                                                      "n"
                                                                                      "t"
                                                                                      "f"
                                                                                      " " QUERY(
                                                                                          "3",
                                                                                          "e") "'");
    process_signal(daemon, SIGCONT);

    assert_logged("host", "a.example", "pid", shell);
    for (const char *letter = "bcde"; *letter; letter++)
        assert_logged("host", format("%c.example", *letter), "pid", "", "binary", "", "cgroup",
                      cgroup);
}

Test(who, a_run_without_root_says_what_its_back_end_knows)
{
    struct workload *served = ROOTLESS(ON_DAEMON, .policy = POLICY);
    workload_ask(served, "resolve " OTHER_NAME);
    assert_event(served, "host", OTHER_NAME, "uid", uid_of_bob(), "binary", "/run/lab/bin/probe");

    struct workload *relayed = ROOTLESS(ON_NAMESPACE, .policy = POLICY);
    workload_ask(relayed, "resolve v4.lab.example");

    const json_t *event = assert_event(relayed, "host", "v4.lab.example", "uid", uid_of_bob());
    const char *members = lab_read(format("%s/cgroup.procs", event_field(event, "cgroup")));
    cr_assert(strstr(members, format("%d\n", process_pid(relayed->process))), "%s", members);
}
