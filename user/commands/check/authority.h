/* Tries the files of a policy's `ca`, as a reload would. */
#pragma once

#include "policy/load/load.h"

/* A file that this process may not read is only a warning. */
int check_authority(const struct policy *policy, const struct warning_sink *warnings,
                    struct error *error);
