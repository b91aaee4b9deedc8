/* The packaged service and `attach --unit`, under a real systemd. */
#include "e2e/support/container.h"
#include "e2e/support/e2e.h"
#include "e2e/support/fixture.h"
#include "e2e/support/gated.h"
#include "e2e/support/inspect.h"
#include "engines/machine.h"

#define DROPIN    "/etc/systemd/system/app.service.d/zz-peergate.conf"
#define EVENTS    "/var/log/peergate/events.log"
#define FORBIDDEN "tcp " OTHER_V4 " " ECHO_PORT_TEXT
#define ALLOWED   "reach " WEB_NAME " " ECHO_PORT_TEXT

/* Its first act is a forbidden connection. Then the probe takes commands from a FIFO. */
#define APP                                                                                        \
    "[Unit]\n"                                                                                     \
    "StartLimitIntervalSec=0\n"                                                                    \
    "[Service]\n"                                                                                  \
    "User=nobody\n"                                                                                \
    "StandardOutput=append:/run/answers\n"                                                         \
    "StandardError=journal\n"                                                                      \
    "ExecStartPre=-probe " FORBIDDEN "\n"                                                          \
    "ExecStart=sh -c 'exec probe <>/run/commands'\n"

E2E_SUITE(systemd);

static void write_app(const char *more)
{
    lab_write(machine_path("/etc/systemd/system/app.service"), format(APP "%s", more));
    machine_do("systemctl daemon-reload");
}

static struct echo *boot_with_app(const char *more)
{
    machine_boot();
    lab_write(machine_path("/etc/peergate/policies/web.yaml"), policy_allowing(LIST(WEB_NAME), ""));
    machine_do("mkfifo -m 666 /run/commands; touch /run/answers; systemctl reload peergate");
    write_app(more);
    return echo_start(LAB_FAR, ECHO_PORT);
}

static const char *take_answer(void)
{
    const char *path = machine_path("/run/answers");

    assert_eventually(strchr(lab_read(path), '\n'));

    const char *answer = lab_read(path);
    MUST(truncate(path, 0));
    return answer;
}

static const char *ask(const char *command)
{
    machine_do(format("echo %s >/run/commands", command));
    return take_answer();
}

static void assert_starts_enforced(const char *script)
{
    machine_do(script);
    assert_text(take_answer(), "EPERM\n");
    assert_text(ask(ALLOWED), "ok\n");
    assert_text(ask(FORBIDDEN), "EPERM\n");
}

static void assert_does_not_start(void)
{
    cr_assert_neq(machine_shell("systemctl start app").status, 0);
    assert_text(machine_do("systemctl show --value -p MainPID app; cat /run/answers"), "0\n");
}

Test(systemd, a_unit_is_enforced_from_its_first_instruction_at_every_start)
{
    struct echo *echo = boot_with_app("Restart=always\nRestartSec=0\n");
    struct wire *wire = wire_start();

    machine_do("peergate attach web --unit app");
    assert_starts_enforced("systemctl start app");
    assert_starts_enforced("systemctl restart app");
    assert_starts_enforced("systemctl stop app peergate; systemctl start app");
    assert_starts_enforced("systemctl kill --signal=KILL app");

    write_app("Delegate=yes\nProtectSystem=strict\nProtectControlGroups=yes\nPrivateUsers=yes\n"
              "RestrictAddressFamilies=AF_INET AF_INET6\n");
    assert_starts_enforced("systemctl restart app");

    write_app("DynamicUser=yes\nCapabilityBoundingSet=\nInaccessiblePaths=-/run/nscd -/run/dbus\n");
    assert_starts_enforced("systemctl restart app");
    assert_equal(WIRE_COUNT(wire, .to = OTHER_V4), 0);
    assert_equal(echo_connections(echo, WEB_V4), 6);
    events_await(machine_path(EVENTS), LIST("consumer", "web", "address", OTHER_V4));
}

Test(systemd, a_running_unit_is_attached_at_once_and_detach_undoes_it)
{
    struct echo *echo = boot_with_app("");

    machine_do("systemctl start app");
    assert_text(take_answer(), "ok\n");
    assert_text(ask("open 1 " FORBIDDEN), "ok\n");
    assert_equal(echo_connections(echo, OTHER_V4), 2);

    machine_do("peergate attach web --unit app.service");
    assert_contains(machine_do("peergate status"), "/system.slice/app.service");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    assert_lacks(ask("use 1"), "ok");
    assert_text(ask(ALLOWED), "ok\n");
    assert_equal(echo_connections(echo, OTHER_V4), 2);

    machine_do("peergate detach --unit app; test ! -e /etc/systemd/system/app.service.d");
    assert_text(ask(FORBIDDEN), "ok\n");
    machine_do("systemctl restart app");
    assert_text(take_answer(), "ok\n");
    assert_equal(echo_connections(echo, OTHER_V4), 4);
}

Test(systemd, a_unit_does_not_start_if_it_cannot_be_attached)
{
    struct echo *echo = boot_with_app("");

    machine_do("peergate attach web --unit app; systemctl mask --now peergate");
    assert_does_not_start();
    assert_text(machine_shell("systemctl is-active app").out, "failed\n");

    machine_do("systemctl unmask peergate; mv /etc/peergate/policies/web.yaml /run");
    assert_does_not_start();

    machine_do("mv /run/web.yaml /etc/peergate/policies; systemctl reload peergate\n"
               "mv /usr/bin/peergate /usr/bin/moved");
    assert_does_not_start();

    assert_starts_enforced("mv /usr/bin/moved /usr/bin/peergate; systemctl start app");
    assert_equal(echo_connections(echo, OTHER_V4), 0);
}

Test(systemd, a_unit_stays_enforced_and_resolving_when_the_daemon_restarts)
{
    struct echo *echo = boot_with_app("");

    assert_starts_enforced("peergate attach web --unit app; systemctl start app");
    assert_text(ask("open 1 tcp " WEB_V4 " " ECHO_PORT_TEXT), "ok\n");

    machine_do("systemctl stop peergate");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    machine_do("systemctl start peergate");
    assert_text(ask(ALLOWED), "ok\n");

    machine_do("systemctl kill --signal=KILL peergate");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    assert_eventually(
        machine_shell("test $(systemctl show --value -p NRestarts peergate) = 1; peergate status")
            .status == 0);
    assert_text(ask(ALLOWED), "ok\n");

    struct origin *origin = ORIGIN(0);
    ORIGIN_REPLY(origin, .target = "/held", .body = ORIGIN_PAGE, .held = true);
    lab_write(machine_path("/etc/peergate/policies/web.yaml"),
              POLICY_OF(INSPECTED(WEB_NAME, READ_ONLY) ", {host: " WEB_NAME
                                                       ", port: " ECHO_PORT_TEXT "}"));
    machine_do("systemctl reload peergate");

    struct workload *inside =
        insider_start(format("%s/payload/system.slice/app.service", lab_cgroup()));
    struct caller *caller = CALL(inside, PLAIN_HTTP1);
    struct message *under_way = BEGIN(caller, "/held");
    assert_eventually(origin_requests(origin) == 1);

    machine_do("dpkg --install /peergate.deb");
    assert_page(ASK(CALL(inside, PLAIN_HTTP1), "/"));
    origin_let_go(origin, 1);
    assert_page(caller_await(caller, under_way));
    assert_text(ask(ALLOWED), "ok\n");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    assert_text(ask("use 1"), "ok\n");
    assert_equal(echo_connections(echo, OTHER_V4), 0);
}

Test(systemd, the_hardened_daemon_serves_a_unit_with_a_network_of_its_own)
{
    struct echo *echo = boot_with_app("PrivateNetwork=yes\n");

    machine_do("peergate attach web --unit app; systemctl start app");
    assert_text(take_answer(), "EPERM\n");

    assert_text(ask("pid"), machine_do("systemctl show --value -p MainPID app"));
    container_link_network((pid_t)strtol(RUN("pgrep", "--exact", "probe").out, NULL, 10));
    assert_text(ask("reach " WEB_NAME " " ECHO_PORT_TEXT " 4"), "ok\n");
    assert_equal(echo_connections(echo, WEB_V4), 1);
    assert_text(ask("resolve " OTHER_NAME), "EAI_NONAME\n");
    events_await(machine_path(EVENTS), LIST("host", OTHER_NAME, "reason", "HOST_NOT_ALLOWED"));
}

#define FRAMES "frames packet near0 " CONTAINER_HOP " 10.0.0.2 " OTHER_V4 " " ECHO_PORT_TEXT

Test(systemd, a_unit_loses_its_packet_sockets_at_once_and_their_capability_at_its_next_start)
{
    struct echo *echo = boot_with_app("AmbientCapabilities=CAP_NET_RAW\n");

    machine_do("systemctl start app");
    assert_text(take_answer(), "ok\n");
    assert_text(ask(FRAMES), "ok\n");
    assert_text(ask("frame"), "ok\n");
    assert_equal(echo_datagrams(echo, OTHER_V4), 1);

    machine_do("peergate attach web --unit app");
    ask("frame");
    assert_starts_enforced("systemctl restart app");
    assert_text(ask(FRAMES), "EAFNOSUPPORT\n");
    assert_equal(echo_datagrams(echo, OTHER_V4), 1);
}

Test(systemd, a_root_unit_has_no_capability_or_socket_that_leads_around_the_hooks)
{
    const char *const *sockets =
        LIST("/run/peergate/daemon.sock", "/run/systemd/private", "/run/dbus/system_bus_socket");

    boot_with_app("User=root\n");
    machine_do("mkdir -p /run/systemd/resolve; touch /run/systemd/resolve/stub-resolv.conf\n"
               "systemctl start app");
    assert_text(take_answer(), "ok\n");
    for (const char *const *path = sockets; *path; path++)
        assert_text(ask(format("unix %s", *path)), "ok\n");
    assert_contains(machine_shell("peergate attach web --unit app").err, "runs as root");
    assert_contains(machine_do("peergate doctor"), "not covered");

    assert_starts_enforced("systemctl restart app");
    for (const char *const *path = sockets; *path; path++)
        assert_lacks(ask(format("unix %s", *path)), "ok");
    assert_text(ask("write /sys/fs/cgroup/init.scope/cgroup.procs 0"), "EROFS\n");
    machine_do("touch /run/systemd/resolve/io.systemd.Resolve");
    assert_text(ask("read /run/systemd/resolve/io.systemd.Resolve"), "ENOENT\n");
    assert_text(ask("read /run/systemd/resolve/stub-resolv.conf"), "ok\n");
    assert_lacks(machine_do("peergate doctor"), "not covered");
}

static const char *fetch_as_app(const char *family)
{
    return SHELL(format("echo 0 >%s/payload/system.slice/app.service/cgroup.procs\n"
                        "exec curl -sS %s http://" WEB_NAME,
                        lab_cgroup(), family))
        .out;
}

Test(systemd, the_gateway_reaches_no_address_that_the_unit_denies)
{
    struct wire *wire = wire_start();

    boot_with_app("IPAddressDeny=" WEB_V4 " " WEB_V6 "\n");
    lab_write(machine_path("/etc/peergate/policies/web.yaml"),
              fixture_policy(80, "access: read-only"));
    machine_do("systemctl reload peergate; peergate attach web --unit app; systemctl start app");
    assert_contains(fetch_as_app("-4"), "DENIED_BY_CGROUP");
    assert_contains(fetch_as_app("-6"), "DENIED_BY_CGROUP");
    assert_equal(WIRE_COUNT(wire, .to = WEB_V4) + WIRE_COUNT(wire, .to = WEB_V6), 0);
    events_await(machine_path(EVENTS), LIST("verdict", "deny", "reason", "DENIED_BY_CGROUP"));

    machine_do("systemctl set-property --runtime app IPAddressAllow=" WEB_V6);
    assert_text(fetch_as_app("-6"), LAB_PAGE);
    assert_equal(WIRE_COUNT(wire, .to = WEB_V4), 0);

    machine_do("systemctl set-property --runtime app IPAddressDeny=any");
    assert_contains(machine_do("peergate doctor"), "add IPAddressAllow=localhost");
}

static void assert_refused(const char *arguments, const char *words)
{
    const char *const look = "find /etc/systemd/system -type f -exec md5sum {} + -o -print\n"
                             "systemctl show -p DropInPaths app";
    const char *before = machine_do(look);
    const struct outcome outcome = machine_shell(format("peergate %s", arguments));

    cr_assert_neq(outcome.status, 0);
    assert_contains(outcome.err, words);
    assert_text(machine_do(look), before);
}

Test(systemd, a_refused_attach_changes_nothing)
{
    boot_with_app("SuccessExitStatus=143 255\n");
    assert_refused("attach web --unit app", "SuccessExitStatus");
    write_app("RootDirectory=/srv\n");
    assert_refused("attach web --unit app", "RootDirectory");
    write_app("");
    lab_write(machine_path("/run/systemd/system/app.service.d/zzz.conf"),
              "[Service]\nExecCondition=\n");
    machine_do("systemctl daemon-reload");
    assert_refused("attach web --unit app", "clears its ExecCondition");
    machine_do("rm -r /run/systemd/system/app.service.d; systemctl daemon-reload");
    assert_refused("attach web --unit missing", "there is no unit missing.service");
    assert_refused("attach nobody --unit app", "nobody");
    assert_refused("attach web --unit dbus.socket", "not a service");
    assert_refused("attach web --unit ../app", "not the name of a unit");
    assert_refused("attach web --unit peergate", "the daemon itself");
    assert_refused("attach web --unit app --starting", "only for the ExecCondition");
    assert_refused("detach --unit app", "not attached");

    machine_do("systemctl start app\n"
               "peergate attach web --cgroup /sys/fs/cgroup/system.slice/app.service");
    assert_refused("attach web --unit app", "already");

    machine_do("peergate detach --unit app; peergate attach web --unit app");
    assert_refused("attach web --unit app", "already attached");
    machine_do("systemctl stop peergate");
    assert_refused("detach --unit app", "daemon");
    cr_assert(lab_exists(machine_path(DROPIN)));
}

#define ATTACH_FIRST(list) list "=+/usr/bin/peergate attach web --unit %n --starting"
#define GUARDED(list)      ATTACH_FIRST(list) "\n" list "=-probe " FORBIDDEN "\n"

Test(systemd, commands_that_would_run_unconfined_are_refused_until_they_attach_first)
{
    struct echo *echo = boot_with_app("ExecCondition=true\n");

    assert_refused("attach web --unit app", ATTACH_FIRST("ExecCondition"));
    write_app("ExecStopPost=true\n");
    assert_refused("attach web --unit app", ATTACH_FIRST("ExecStopPost"));
    write_app("RemainAfterExit=yes\nExecStop=true\n");
    assert_refused("attach web --unit app", ATTACH_FIRST("ExecStop"));

    write_app("RemainAfterExit=yes\nExecStartPre=\nExecStart=\nExecStart=true\n" GUARDED(
        "ExecCondition") GUARDED("ExecReload") GUARDED("ExecStop") GUARDED("ExecStopPost"));
    assert_text(machine_do("peergate attach web --unit app 2>&1; systemctl start app"), "");
    for (const char *const *verb = LIST("reload", "stop"); *verb; verb++) {
        assert_eventually(!lab_exists(machine_path("/sys/fs/cgroup/system.slice/app.service")));
        machine_do(format("systemctl %s app", *verb));
    }
    machine_do("systemctl mask --now peergate; ! systemctl start app");
    assert_text(machine_do("cat /run/answers"), "EPERM\nEPERM\nEPERM\nEPERM\n");
    assert_equal(echo_connections(echo, OTHER_V4), 0);
}

Test(systemd, a_socket_from_a_socket_unit_passes_the_hooks_too)
{
    const char *const datagram = "through 3 " OTHER_V4 " " ECHO_PORT_TEXT;
    struct echo *echo = boot_with_app("");

    lab_write(machine_path("/etc/systemd/system/app.socket"),
              "[Socket]\nListenDatagram=0.0.0.0:" SECOND_PORT_TEXT
              "\nListenStream=/run/app.sock\n");
    machine_do("systemctl daemon-reload; systemctl start app.socket app");
    assert_text(take_answer(), "ok\n");
    assert_lacks(machine_do("peergate attach web --unit app 2>&1"), "another cgroup");
    assert_text(ask(datagram), "EPERM\n");

    assert_starts_enforced("systemctl stop app.socket app; systemctl start app.socket app");
    assert_text(ask(datagram), "EPERM\n");
    assert_equal(echo_datagrams(echo, OTHER_V4), 0);

    machine_do("peergate detach --unit app");
    assert_text(ask(datagram), "ok\n");
    assert_equal(echo_datagrams(echo, OTHER_V4), 1);
}

Test(systemd, the_package_runs_rotates_its_log_and_can_be_purged)
{
    struct echo *echo = boot_with_app("");

    assert_text(machine_do("systemctl is-enabled peergate"), "enabled\n");
    machine_do("peergate check /usr/share/peergate/policy/*.yaml");
    assert_text(
        machine_do("peergate run --allow " WEB_NAME ":" ECHO_PORT_TEXT " -- probe " ALLOWED),
        "ok\n");
    assert_equal(echo_connections(echo, WEB_V4), 1);

    assert_starts_enforced("peergate attach web --unit app; systemctl start app");
    events_await(machine_path(EVENTS), LIST("address", OTHER_V4));
    machine_do("logrotate --force /etc/logrotate.d/peergate; test -s " EVENTS ".1");
    assert_eventually(lab_exists(machine_path(EVENTS)));
    assert_text(ask("resolve " OTHER_NAME), "EAI_NONAME\n");
    events_await(machine_path(EVENTS), LIST("host", OTHER_NAME));

    assert_contains(machine_do("dpkg --purge peergate 2>&1"), DROPIN);
    assert_text(machine_do("find /etc /usr /var -name '*peergate*' | sort"),
                "/etc/peergate\n" DROPIN "\n");
    assert_text(ask(FORBIDDEN), "EPERM\n");
}

Test(systemd, a_consumers_authority_outlives_the_daemon)
{
    const char *cgroup = format("%s/payload/system.slice/app.service", lab_cgroup());

    boot_with_app("");
    lab_write(machine_path("/etc/lab-ca.pem"), lab_read(LAB_CA));
    lab_write(machine_path("/etc/systemd/system/peergate.service.d/lab.conf"),
              "[Service]\nExecStart=\nExecStart=peergate daemon --upstream-ca /etc/lab-ca.pem\n");
    lab_write(machine_path("/etc/peergate/policies/web.yaml"),
              fixture_policy(NGINX_PORT, "access: read-only"));
    machine_do("systemctl daemon-reload; systemctl restart peergate\n"
               "peergate attach web --unit app; systemctl start app");

    const char *authority = machine_do("peergate ca web");
    assert_text(fixture_fetch_in(cgroup, authority).out, LAB_PAGE);

    machine_do("systemctl restart peergate");
    assert_text(fixture_fetch_in(cgroup, authority).out, LAB_PAGE);

    machine_do("systemctl kill --signal=KILL peergate");
    assert_eventually(machine_shell("test $(systemctl show --value -p NRestarts peergate) = 1;"
                                    "systemctl is-active peergate")
                          .status == 0);
    assert_text(fixture_fetch_in(cgroup, authority).out, LAB_PAGE);
    assert_text(machine_do("peergate ca web"), authority);
    assert_lacks(machine_do("peergate status"), "began before the newest CA");
}

Test(systemd, a_unit_finds_the_current_ca_in_the_system_store)
{
    const char *bundle = "/etc/ssl/certs/ca-certificates.crt";
    const char *policy = "/etc/peergate/policies/web.yaml";
    const char *look = "systemctl restart app; cat /run/answers; : >/run/answers";
    const char *printing =
        format("Type=oneshot\nExecStartPre=\nExecStart=\nExecStart=cat %s\n", bundle);

    boot_with_app(printing);
    lab_write(machine_path(bundle), "first\n");
    lab_write(machine_path(policy), fixture_policy(NGINX_PORT, "access: read-only"));
    machine_do("systemctl reload peergate; peergate attach web --unit app");

    const char *authority = machine_do("peergate ca web");
    assert_text(machine_do(look), format("first\n%s", authority));
    assert_text(lab_read(machine_path(bundle)), "first\n");
    lab_write(machine_path(bundle), "second\n");
    assert_text(machine_do(look), format("second\n%s", authority));

    const char *echoing = "Type=oneshot\nExecStartPre=\nExecStart=\n"
                          "ExecStart=cat ${NODE_EXTRA_CA_CERTS}\n";
    authority = machine_do("peergate ca --rotate --retire web");
    write_app(echoing);
    assert_text(machine_do(look), format("second\n%s", authority));
    lab_write(machine_path("/etc/own.pem"), "its own\n");
    write_app(format("%sEnvironment=NODE_EXTRA_CA_CERTS=/etc/own.pem\n", echoing));
    assert_text(machine_do(look), "its own\n");

    write_app("ExecStartPre=\nExecReload=+/usr/bin/peergate attach web --unit %n --starting\n");
    machine_do("systemctl restart app");
    assert_text(ask(format("read %s", bundle)), "ok\n");
    machine_do("systemctl reload app");
    assert_text(ask(format("read %s", bundle)), "ok\n");

    write_app(printing);
    lab_write(machine_path(policy), policy_allowing(LIST(WEB_NAME), ""));
    machine_do("systemctl reload peergate");
    assert_text(machine_do(look), "second\n");
}

Test(systemd, a_users_run_starts_the_daemon_for_users_and_outlasts_an_upgrade)
{
    struct echo *echo = boot_with_app("");
    const char *is_active = "systemctl is-active peergate-serve.service";

    lab_write(machine_path("/etc/probe.yaml"),
              "network_policies:\n  web:\n    binaries: [{path: /usr/bin/probe}]\n"
              "    endpoints: [{host: " WEB_NAME ", port: " ECHO_PORT_TEXT "}]\n");
    cr_assert_neq(machine_shell(is_active).status, 0);
    machine_do("useradd --create-home carol\n"
               "systemd-run --unit=session --uid=carol --working-directory=/home/carol "
               "-p StandardOutput=append:/run/answers -p StandardError=journal sh -c "
               "'exec peergate run --backend kernel --policy /etc/probe.yaml -- probe "
               "<>/run/commands'");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    assert_text(ask(ALLOWED), "ok\n");
    machine_do(is_active);
    machine_do("test -d /sys/fs/cgroup/system.slice/session.service/peergate-user-1000-0");

    machine_do("dpkg --install /peergate.deb");
    assert_text(ask(FORBIDDEN), "EPERM\n");
    assert_text(ask(ALLOWED), "ok\n");
    assert_equal(echo_connections(echo, OTHER_V4), 0);
    machine_do("systemd-run --wait --pipe --uid=carol --working-directory=/home/carol "
               "peergate run --backend kernel --preset web -- true");

    machine_do("systemctl stop session");
    assert_eventually(strcmp(machine_do("cat /run/peergate/slots/*"), "") == 0);
}
