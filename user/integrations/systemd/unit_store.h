/* The copies of the system's trust store that a unit's drop-in mounts, with its consumer's CA. */
#pragma once

#include "util/error.h"
#include "util/paths.h"

/* With the unit's name, and the index of a store of pki/system_store.h. */
#define UNIT_STORES RUN_DIRECTORY "/stores"

/* Beside them, the file with the variables for programs that have roots of their own. */
#define UNIT_VARIABLES "environment"

/* Replaces them, once for each start. Without a CA there are none, and the drop-in mounts nothing.
 */
int unit_store_renew(const char *unit, const char *consumer, struct error *error);
