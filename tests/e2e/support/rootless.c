#include "e2e/support/rootless.h"

#include "e2e/support/users_daemon.h"
#include "util/text.h"

#define END_MARK "-the-end"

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
        users_daemon_start();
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

static struct process *start(enum rootless backend, const char *policy, const char *const *flags,
                             const char *const *command)
{
    const char *const *run = list_join(LIST("peergate", "run", "--log", lab_path(ROOTLESS_LOG),
                                            "-p", lab_write(ROOTLESS_POLICY, policy)),
                                       prepare(backend, flags));

    return process_start((struct command){.argv = list_join(run, command), .user = "bob"});
}

struct outcome rootless_shell(enum rootless backend, const char *policy, const char *const *flags,
                              const char *script)
{
    return process_finish(start(backend, policy, flags, LIST("--", "sh", "-c", script)));
}

struct process *rootless_start(enum rootless backend, const char *policy, const char *const *flags)
{
    struct process *shell = start(backend, policy, flags, LIST("--", "sh"));

    assert_text(rootless_ask(shell, "id -u"), format("%d\n[0]", LAB_BOB));
    return shell;
}

const char *rootless_ask(struct process *shell, const char *script)
{
    const char *output = "";

    process_write(shell, format("(%s) </dev/null 2>&1; echo \"[$?]" END_MARK "\"\n", script));
    for (const char *line;; output = format("%s%s\n", output, line)) {
        line = process_read_line(shell);
        if (text_ends_with(line, END_MARK))
            return format("%s%.*s", output, (int)(strlen(line) - strlen(END_MARK)), line);
    }
}
