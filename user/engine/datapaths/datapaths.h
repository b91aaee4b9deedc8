/* The two ways to enforce: BPF hooks on a cgroup, or a relay behind the owner's sockets. */
#pragma once

#include "engine/state/datapath_ops.h"

extern const struct datapath_ops hooks_datapath;
extern const struct datapath_ops relayed_datapath;
