/* The maps budgets and reported_sums. A run has one attachment, and so leaves them empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/budget_layout.h"
#include "datapath/maps.h"

/* One that exists keeps its sums. */
int budgets_create(const struct datapath_maps *maps, uint64_t cgroup_id);
int budgets_remove(const struct datapath_maps *maps, uint64_t cgroup_id);
int budgets_prune(const struct datapath_maps *maps, bool (*keep)(uint64_t cgroup_id, void *context),
                  void *context);

/*
 * Gives the sums that no engine has taken yet, and returns 1 if there may be any. `total` is the
 * caller's to keep between calls, from 0, and spares a lookup while nothing changes.
 */
int budgets_take_sums(const struct datapath_maps *maps, uint64_t cgroup_id, uint64_t *total,
                      struct sums *sums);
