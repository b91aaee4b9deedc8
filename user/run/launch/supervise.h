/* Starts the supervisor of run/protect as a new program, which so holds none of the engine's
 * secrets. */
#pragma once

#include "run/protect/supervisor.h"
#include "util/account.h"

#define SUPERVISOR_COMMAND "files-worker"

/*
 * For the command's process, while that is root. The supervisor gets its cgroup and namespaces, and
 * becomes its sibling, so that the command never waits for it. Returns the channel to it.
 * For a pinned workload, this process becomes the supervisor, and the call returns in its child.
 */
int supervise_start(const struct protect_plan *plan, const struct account *user,
                    struct error *error);

int supervise_main(void);
