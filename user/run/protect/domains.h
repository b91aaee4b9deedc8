/*
 * The Landlock domains that the workload has entered. A domain cannot be joined or read, so for
 * each we keep a thread that took the same ruleset at the same moment. Nor does the kernel say
 * which domain a process is in. So we mark the process with its hard RLIMIT_LOCKS, which is
 * inherited as a domain is, which Linux does not enforce, and which the filter keeps it from
 * setting.
 */
#pragma once

#include "run/protect/caller.h"

struct domain;

/* Answers landlock_restrict_self() for a copy of the caller's ruleset, which it takes over. */
int domains_add(const struct caller *caller, int ruleset);

/* Gives NULL for a caller in no domain but ours. */
int domains_find(const struct caller *caller, struct domain **domain);

/* Runs `task` in that domain, which may be NULL, and returns its result. */
int domain_run(struct domain *domain, int (*task)(void *context), void *context);
