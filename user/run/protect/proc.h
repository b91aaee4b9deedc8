/*
 * In /proc, read-only mounts keep root from the kernel's controls, such as core_pattern. A proc
 * that a sandbox mounts has none, so there root may change only the files of processes. A pinned
 * workload has no such mounts anywhere.
 */
#pragma once

#include "run/protect/lookup.h"

bool proc_is_read_only(const struct place *place, bool is_pinned);
