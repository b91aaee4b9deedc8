/* `applies_to.cgroups`. The selectors that need systemd or an engine are in tests/engines. */
#include <sched.h>
#include <sys/mount.h>

#include "e2e/support/container.h"
#include "e2e/support/e2e.h"
#include "e2e/support/served.h"

#define SITE                                                                                       \
    "network_policies: {a: {endpoints: [{host: " WEB_NAME ", port: " ECHO_PORT_TEXT "}]}}\n"

E2E_SUITE(selectors);

static struct workload *start_in(const char *name)
{
    const char *cgroup = format("%s/%s", lab_cgroup(), name);
    struct workload *workload = allocate(sizeof(*workload));

    *workload = (struct workload){
        .process = process_start((struct command){
            .argv =
                LIST("sh", "-ec", "mkdir -p $0; echo 0 >$0/cgroup.procs; exec probe", cgroup)})};
    workload_ask(workload, "pid");
    return workload;
}

static bool sends(struct workload *workload)
{
    return strcmp(workload_ask(workload, "sendto %s %d", OTHER_V4, ECHO_PORT), "ok") == 0;
}

static bool reaches_site(struct workload *workload)
{
    return strcmp(workload_ask(workload, "reach %s %d 4", WEB_NAME, ECHO_PORT), "ok") == 0;
}

Test(selectors, a_cgroup_that_matches_sends_nothing_unjudged_with_or_without_the_daemon)
{
    struct echo *echo = echo_start(LAB_FAR, ECHO_PORT);
    struct workload *early = start_in("ci/job-0");
    struct workload *spare = start_in("ci/spare");
    struct workload *indented = start_in("indented/a");
    struct workload *unclosed = start_in("unclosed/a");

    lab_write("policies/b.yaml", "applies_to:\n  cgroups: [indented/*]\n mode: audit\n");
    lab_write("policies/c.yaml", "mode: [\napplies_to: {cgroups: [unclosed/*]\n" SITE);
    lab_write("policies/d.yaml", "aplies_to: {cgroups: [ci]}");
    struct process *daemon =
        container_daemon_start(SITE "applies_to: {cgroups: [ci/job-*, pool/*]}");

    cr_assert_not(PEERGATE("reload").status == 0 || sends(indented) || sends(unclosed));
    assert_contains(process_errors(daemon), "whatever it meant to select is not confined");
    assert_lacks(process_errors(daemon), "cannot write");
    assert_status(SHELL(format("rm %s/[bcd].yaml", lab_path("policies"))), 0);
    assert_reload(0);
    cr_assert_not(sends(early));
    cr_assert(reaches_site(start_in("pool/new")));

    served_kill(daemon);
    struct workload *late = start_in("ci/job-1");
    struct workload *other = start_in("ci/other");
    struct workload *fresh = start_in("n/a");
    cr_assert_not(sends(late));
    assert_equal(echo_datagrams(echo, OTHER_V4), 0);
    cr_assert(sends(spare));

    /* A bad file keeps no other from taking effect at a restart. */
    lab_write("policies/bad.yaml", "x: [");
    lab_write("policies/new.yaml", SITE "applies_to: {cgroups: [n/*]}");
    container_daemon_start(SITE "applies_to: {cgroups: [ci/job-*]}");
    assert_eventually(strstr(container_daemon_status(), "/n\""));
    cr_assert(reaches_site(fresh) && !sends(fresh));
    MUST(unlink(lab_path("policies/bad.yaml")));
    assert_reload(0);
    cr_assert(reaches_site(late) && !sends(late) && sends(other));
    cr_assert(sends(start_in("pool/new")));

    /* A daemon that answers has seen the cgroup, but its helper has yet to judge it. */
    for (const char *const *name = LIST("job-3", "unmatched"); *name; name++)
        assert_status(SHELL(format("cd %s/ci; mkdir %s; peergate status; echo 0 >%s/cgroup.procs;"
                                   "getent hosts " WEB_NAME,
                                   lab_cgroup(), *name, *name)),
                      0);

    struct workload *last = start_in("ci/job-2");
    cr_assert_not(sends(last));
    assert_eventually(strstr(container_daemon_status(), "job-2"));

    lab_write("policies/app.yaml", SITE);
    lab_write("policies/none.yaml", "applies_to: {cgroups: [ci/job-1]}");
    assert_reload(0);
    cr_assert(sends(early) && sends(last) && !sends(late));
    assert_lacks(container_daemon_status(), "job-0");

    MUST(unlink(lab_path("policies/none.yaml")));
    assert_contains(PEERGATE("reload").err, "keep a file with only 'consumer: none'");
    for (const char *const *text = LIST("", "consumer: none", "applies_to:\n  cgroups:"); *text;
         text++) {
        lab_write("policies/none.yaml", *text);
        assert_reload(0);
        cr_assert_not(sends(late));
    }

    lab_write("policies/none.yaml", "applies_to: {}");
    assert_contains(PEERGATE("reload", "--dry-run").err, "would run unconfined");
    cr_assert_not(sends(late));
    assert_contains(PEERGATE("reload").err, "none no longer selects the cgroup ci/job-1");
    cr_assert(sends(late));
}

Test(selectors, a_user_who_is_unknown_at_a_start_stays_selected)
{
    MUST(unshare(CLONE_NEWNS));
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    assert_status(SHELL("mkdir -p /etc/peergate; mount -t tmpfs none /etc/peergate;"
                        "mkdir /etc/peergate/policies;"
                        "echo carol:x:4242:4242::/:/bin/sh >>/etc/passwd"),
                  0);
    served_policy("app", "applies_to: {users: [carol]}");
    served_kill(served_start(NULL));

    assert_status(SHELL("sed -i /^carol:/d /etc/passwd; rm /run/peergate/selectors"), 0);
    assert_contains(process_errors(served_start(NULL)), "there is no user carol");
    assert_contains(lab_read("/run/peergate/selectors"), "user-4242.slice");
}

/* Runs a probe on an overlay whose top layer is in `storage`, where Docker would have a record. */
static void start_on_layer(const char *storage, const char *unshare_flags)
{
    static unsigned made;
    const char *id = format("%064u", ++made);
    const char *script = format("cd %s; mount -t tmpfs none layer; mkdir layer/up layer/work;"
                                "mount -t overlay -o lowerdir=%s,upperdir=$PWD/layer/up,"
                                "workdir=$PWD/layer/work none root; exec chroot root /probe",
                                storage, container_root("image"));

    assert_status(SHELL(format("mkdir -p %s/layer %s/root", storage, storage)), 0);
    lab_write(format("%s/containers/%s/config.v2.json", storage, id),
              format("{\"Name\": \"/record%u\"}", made));
    workload_ask(
        &(struct workload){
            .process = process_start((struct command){
                .argv = LIST("sh", "-ec", "echo 0 >$0/cgroup.procs; exec unshare $1 sh -ec \"$2\"",
                             served_cgroup(id), unshare_flags, script)})},
        "pid");
}

Test(selectors, a_workload_cannot_lead_to_a_record_that_another_than_root_wrote)
{
    MUST(unshare(CLONE_NEWNS));
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    MUST(mount("none", "/mnt", "tmpfs", 0, "mode=755"));
    assert_status(SHELL("mkdir -m 755 /mnt/closed; mkdir -m 777 /mnt/open"), 0);
    lab_write(format("/mnt/open/containers/%064u/config.v2.json", 1), "{\"Name\": \"/planted\"}");
    start_on_layer("/mnt/open/engine", "-m");
    start_on_layer("/mnt/closed", "-Urm");
    start_on_layer("/mnt/open/forged", "-Urm");

    const char *listed = PEERGATE("status", "--unconfined", "--json").out;
    assert_contains(listed, "record1");
    assert_contains(listed, "record2");
    assert_contains(listed, format("%064u", 3));
    assert_lacks(listed, "record3");
}
