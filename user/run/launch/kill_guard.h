/*
 * Keeps a command from killing peergate, its parent, and so from outliving the run. It is for
 * kernels whose Landlock knows nothing of signals. peergate blocks each other signal that ends one.
 */
#pragma once

#include "util/error.h"

int kill_guard_enter(struct error *error);
