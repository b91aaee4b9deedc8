/* `applies_to`, under a real systemd. Containers are in tests/engines. */
#include "e2e/support/e2e.h"
#include "e2e/support/inspect.h"
#include "engines/machine.h"

#define FORBIDDEN "probe tcp " OTHER_V4 " " ECHO_PORT_TEXT
#define ALLOWED   "probe reach " WEB_NAME " " ECHO_PORT_TEXT " 4"
#define WEB_FILE  "/etc/peergate/policies/web.yaml"
#define SELECTORS                                                                                  \
    "units: [job-*, worker@*], slices: [batch-low], users: [nobody], cgroups: [ci/job-*, pool/*]"

E2E_SUITE(systemd_selectors);

static void write_policy(const char *consumer, const char *selectors)
{
    lab_write(machine_path(format("/etc/peergate/policies/%s.yaml", consumer)),
              format("%sapplies_to: {%s}\n", policy_allowing(LIST(WEB_NAME), ""), selectors));
}

static void assert_refused(const char *selectors, const char *words)
{
    write_policy("other", selectors);

    const struct outcome outcome = machine_shell("peergate reload");
    assert_status(outcome, 2);
    assert_contains(outcome.err, words);
    machine_do("rm /etc/peergate/policies/other.yaml");
}

static const char *in_unit(const char *flags, const char *command)
{
    return machine_shell(format("systemd-run --quiet --collect --pipe %s %s", flags, command)).out;
}

static const char *in_cgroup(const char *path, const char *command)
{
    return machine_shell(format("cd /sys/fs/cgroup; mkdir -p %s; echo 0 >%s/cgroup.procs; exec %s",
                                path, path, command))
        .out;
}

/* The probe would wait for the answer to a SYN that a guard has dropped. */
static void send_datagram(const char *path)
{
    in_cgroup(path, "timeout 0.3 probe sendto " OTHER_V4 " " ECHO_PORT_TEXT);
}

static void assert_each_answers(const char *command, const char *answer)
{
    for (const char *const *flags =
             LIST("--unit job-1", "--slice batch-low-a", "--slice user-65534");
         *flags; flags++)
        assert_text(in_unit(*flags, command), answer);
    assert_text(in_cgroup("pool/new", command), answer);
}

#define SEND "timeout 1 probe sendto " OTHER_V4 " " ECHO_PORT_TEXT

static void add_boot_service(const char *name, const char *setting, const char *first)
{
    lab_write(machine_path(format("/etc/systemd/system/%s.service", name)),
              format("[Service]\nType=oneshot\n%s\nStandardOutput=file:/run/%%N.answer\n"
                     "ExecStart=-sh -c '%s" SEND "; timeout 1 " ALLOWED "'\n",
                     setting, first));
    machine_do(format("systemctl add-wants multi-user.target %s", name));
}

Test(systemd_selectors, what_matches_is_enforced_from_its_first_packet_until_a_reload_gives_it_up)
{
    machine_boot();

    struct echo *echo = echo_start(LAB_FAR, ECHO_PORT);
    machine_do("systemd-run --unit job-0 sleep 600; systemd-run --unit spare sleep 600");
    assert_contains(machine_do("peergate status --unconfined"), "job-0.service");
    write_policy("web", SELECTORS);
    assert_contains(machine_shell("peergate reload").err, "pam_systemd");
    machine_do(
        "echo 'session optional pam_systemd.so' >/etc/pam.d/sshd; systemctl reload peergate");

    const char *unconfined = machine_do("peergate status --unconfined --json");
    assert_lacks(unconfined, "job-0");
    assert_contains(unconfined, "spare.service");
    assert_contains(machine_shell("peergate detach --unit job-0").err, "applies_to");
    assert_each_answers(FORBIDDEN, "EPERM\n");
    assert_each_answers(ALLOWED, "ok\n");
    assert_text(machine_shell("systemd-run -q --scope --slice batch-low " FORBIDDEN).out,
                "EPERM\n");
    send_datagram("ci/job-1");
    assert_eventually(strcmp(in_cgroup("ci/job-1", ALLOWED), "ok\n") == 0);
    assert_eventually(strcmp(in_cgroup("ci/free", FORBIDDEN), "ok\n") == 0);

    assert_refused("units: [job-a-*]", "a cgroup has one consumer");
    assert_refused("units: [systemd-logind]", "cannot be enforced from the first packet");

    add_boot_service("job-boot", "", "");
    add_boot_service("sliced", "Slice=batch-low.slice", "");
    add_boot_service("pooled", "",
                     "mkdir /sys/fs/cgroup/pool/a; echo 0 >/sys/fs/cgroup/pool/a/cgroup.procs;");
    machine_do("echo [Slice] >/etc/systemd/system/batch-low.slice\n"
               "systemctl add-wants slices.target batch-low.slice");
    machine_reboot();
    assert_text(machine_do("cat /run/*.answer"), "EPERM\nok\nEPERM\nok\nEPERM\nok\n");
    assert_lacks(machine_do("journalctl --boot --output=cat"), "ordering cycle");

    machine_do("echo '}' >>" WEB_FILE);
    machine_reboot();
    assert_lacks(machine_do("systemctl is-active peergate; cat /run/*.answer"), "ok");
    assert_text(in_unit("--unit job-2", "echo started"), "");
    assert_lacks(
        in_unit("--slice batch-low", "timeout 0.3 probe sendto " OTHER_V4 " " ECHO_PORT_TEXT),
        "ok");
    machine_do("systemctl mask peergate");
    machine_reboot();
    assert_lacks(machine_do("cat /run/*.answer"), "ok");
    assert_text(in_unit("--unit job-3", "echo started"), "");
    assert_text(in_unit("--slice batch-low", "echo started"), "started\n");
    assert_lacks(
        in_unit("--slice batch-low", "timeout 0.3 probe sendto " OTHER_V4 " " ECHO_PORT_TEXT),
        "ok");
    send_datagram("ci/job-2");
    assert_equal(echo_datagrams(echo, OTHER_V4), 0);
    assert_equal(echo_connections(echo, OTHER_V4), 1);

    write_policy("web", SELECTORS);
    machine_do("systemctl unmask peergate; systemctl start peergate");
    assert_text(in_unit("--slice batch-low", ALLOWED), "ok\n");
    assert_text(in_cgroup("ci/job-2", ALLOWED), "ok\n");

    write_policy("web", "");
    machine_do("systemctl reload peergate");
    assert_text(in_unit("--slice batch-low", FORBIDDEN), "ok\n");
    assert_text(in_unit("--unit job-4", FORBIDDEN), "ok\n");
    send_datagram("ci/job-2");
    send_datagram("ci/job-3");
    assert_equal(echo_datagrams(echo, OTHER_V4), 2);
}
