/* The containers that run now, found by the ids in the names of their cgroups. */
#pragma once

#include <jansson.h>

#include "datapath/cgroup.h"

/* A new record, as records.h has them, with `cgroup` added. NULL if this is no container's. */
json_t *running_describe(const struct cgroup *cgroup);

/* A new array of those. */
json_t *running_list(void);

/* By its name, its id, or the first 12 or more digits of that. */
int running_find(const char *name, char cgroup[PATH_MAX], struct error *error);
