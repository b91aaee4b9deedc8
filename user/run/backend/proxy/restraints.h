/* What the kernel itself refuses to a pinned workload. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

/* Those that its supervisor shares, since that opens files for it. */
int restraints_enter_shared(struct error *error);

/* The others, which also keep it from its supervisor. */
int restraints_enter_own(bool offline, struct error *error);

/* Has that process the first of those, beyond what we have? */
bool restraints_hold(pid_t pid);
