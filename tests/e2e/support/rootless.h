/* Runs that bob starts, who has neither root nor sudo, on each back end. */
#pragma once

#include "e2e/support/workload.h"

enum rootless {
    ON_DAEMON, /* `kernel`, through the daemon */
    ON_NAMESPACE,
    ON_PROXY,
};

/* What --backend takes. */
const char *rootless_name(enum rootless backend);

/* As WORKLOAD(). For ON_DAEMON, both start a daemon unless the test has done so through them. */
#define ROOTLESS(backend, ...) rootless_launch(backend, (struct launch){__VA_ARGS__})
struct workload *rootless_launch(enum rootless backend, struct launch launch);

/* A script for sh under that policy, to its end. `flags` may be NULL. */
#define ROOTLESS_POLICY "rootless/policy.yaml"
#define ROOTLESS_LOG    "rootless.log"
struct outcome rootless_shell(enum rootless backend, const char *policy, const char *const *flags,
                              const char *script);

/* The same for a shell that stays, and one script for it. Errors are output, and the status last.
 */
struct process *rootless_start(enum rootless backend, const char *policy, const char *const *flags);
const char *rootless_ask(struct process *shell, const char *script);

/* A program of bob's, outside any run. */
#define AS_BOB(...) process_run((struct command){.argv = LIST(__VA_ARGS__), .user = "bob"})
