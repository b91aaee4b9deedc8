/*
 * Keeps a command from killing peergate, and so from outliving the run. It is for
 * kernels whose Landlock knows nothing of signals. peergate blocks each other signal that ends one.
 */
#pragma once

#include <sys/types.h>

#include "util/error.h"

int kill_guard_enter(pid_t peergate, struct error *error);
