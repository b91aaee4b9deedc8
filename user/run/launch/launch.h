/* Starts a command inside a cgroup or a network namespace, confined from its first instruction. */
#pragma once

#include <sys/resource.h>

#include "run/launch/follow.h"
#include "run/launch/view.h"
#include "run/protect/supervisor.h"

enum {
    EXIT_RUN_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct launch_plan {
    char *const *command;
    int cgroup_fd;         /* or else -1, and it joins: */
    int network_namespace; /* and the user namespace that owns that */
    /* In place of that: its first act, which leaves it in a user namespace. */
    int (*enter)(void *context, struct error *error);
    /* Or NULL. It is called in our process while that is being confined, and must succeed first. */
    int (*meanwhile)(void *context, struct error *error);
    void *context;
    bool guards_parent; /* see run/launch/kill_guard.h */
    bool offline;
    bool pings;            /* the policy has an endpoint for that */
    struct view_plan view; /* also names the user and the environment */
    struct protect_plan protect;
    const struct signal_state *signals;
    struct rlimit open_files; /* the caller's */
};

/* Returns 0 once the command is executing, and otherwise one of the exit statuses above. */
int launch_command(const struct launch_plan *plan, pid_t *pid, int *mount_namespace,
                   struct error *error);

/* The last step, in the confined process. Returns only on failure, with an exit status. */
int launch_execute(const struct launch_plan *plan, struct error *error);
