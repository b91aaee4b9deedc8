/* The back end `kernel` for root: BPF programs on a new cgroup. */
#pragma once

#include "run/backend/backend.h"

extern const struct backend kernel_backend;
