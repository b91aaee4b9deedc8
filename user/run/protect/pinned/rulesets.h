/*
 * The supervisor needs the Landlock ruleset that a caller applies, and a container's default filter
 * refuses pidfd_getfd(). So it makes a pinned workload's rulesets, and keeps the last few.
 */
#pragma once

#include "run/protect/request.h"

int serve_ruleset(struct request *request);

/* A copy of the last that this process got under that number, or -EPERM. */
int rulesets_copy(const struct caller *caller, int number);
