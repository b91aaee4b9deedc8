/* Starts a pinned command, as the child of its supervisor. */
#pragma once

#include "run/launch/launch.h"

/* As launch_command. The plan's `protect` has the pinning. */
int proxy_start_command(const struct launch_plan *plan, pid_t *command, struct error *error);
