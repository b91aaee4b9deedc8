/* The counters map: how often the hooks gave each verdict, by attachment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/layout.h"
#include "datapath/maps.h"

/* Those that exist keep their values. */
int counters_create(const struct datapath_maps *maps, uint64_t cgroup_id);

/* Their budgets go with them. */
int counters_remove(const struct datapath_maps *maps, uint64_t cgroup_id);
int counters_prune(const struct datapath_maps *maps,
                   bool (*keep)(uint64_t cgroup_id, void *context), void *context);

/* Summed over the CPUs. They are zero if it fails. */
int counters_read(const struct datapath_maps *maps, uint64_t cgroup_id, struct counters *sum);
void counters_add(struct counters *sum, const struct counters *more);
