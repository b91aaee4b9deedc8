#include "e2e/support/rootless.h"

#include <sys/stat.h>

#include "e2e/support/served.h"

const char *rootless_name(enum rootless backend)
{
    static const char *const names[] = {
        [ON_DAEMON] = "kernel", [ON_NAMESPACE] = "namespace", [ON_PROXY] = "proxy"};

    return names[backend];
}

static const char *const *prepare(enum rootless backend, const char *const *flags)
{
    static bool has_daemon;

    if (backend == ON_DAEMON && !has_daemon) {
        mkdir(lab_path("policies"), 0755);
        served_start(NULL);
        has_daemon = true;
    }
    return list_join(LIST("--backend", rootless_name(backend)), flags);
}

struct workload *rootless_launch(enum rootless backend, struct launch launch)
{
    launch.flags = prepare(backend, launch.flags);
    launch.command.user = "bob";
    return workload_launch(launch);
}

struct outcome rootless_shell(enum rootless backend, const char *policy, const char *const *flags,
                              const char *script)
{
    const char *const *run = list_join(LIST("peergate", "run", "--log", lab_path(ROOTLESS_LOG),
                                            "-p", lab_write("rootless/policy.yaml", policy)),
                                       prepare(backend, flags));

    return process_run(
        (struct command){.argv = list_join(run, LIST("--", "sh", "-c", script)), .user = "bob"});
}
