/* The paths that a run's policy and options name, as patterns of util/path_pattern.h. */
#pragma once

#include "run/state.h"

/*
 * Fills `homes`, `hidden`, `exposed`, `writable` and `allowlist` anew. For a process with the
 * invoker's rights.
 */
int run_list_paths(struct run *run, struct error *error);
void run_release_paths(struct run *run);
