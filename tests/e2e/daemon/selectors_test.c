/* `applies_to.cgroups`. The selectors that need systemd or an engine are in tests/engines. */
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
    struct process *daemon =
        container_daemon_start(SITE "applies_to: {cgroups: [ci/job-*, pool/*]}");

    assert_reload(0);
    cr_assert_not(sends(early));
    cr_assert(reaches_site(start_in("pool/new")));

    served_kill(daemon);
    struct workload *late = start_in("ci/job-1");
    struct workload *other = start_in("ci/other");
    cr_assert_not(sends(late));
    assert_equal(echo_datagrams(echo, OTHER_V4), 0);
    cr_assert(sends(spare));

    container_daemon_start(SITE "applies_to: {cgroups: [ci/job-*]}");
    assert_reload(0);
    cr_assert(reaches_site(late) && !sends(late) && sends(other));
    cr_assert(sends(start_in("pool/new")));

    struct workload *last = start_in("ci/job-2");
    cr_assert_not(sends(last));
    assert_eventually(strstr(container_daemon_status(), "job-2"));

    lab_write("policies/app.yaml", SITE);
    lab_write("policies/none.yaml", "applies_to: {cgroups: [ci/job-1]}");
    assert_reload(0);
    cr_assert(sends(early) && sends(last) && !sends(late));
    assert_lacks(container_daemon_status(), "job-0");

    lab_write("policies/none.yaml", "");
    assert_reload(0);
    cr_assert(sends(late));
}
