/* The selectors that name a place in the tree of cgroups: `cgroups`, `slices` and `users`. */
#pragma once

#include <jansson.h>

#include "datapath/cgroup.h"

/* The cgroup that the item has attached or guarded. Returns false for another kind of item. */
bool paths_of(const json_t *item, char path[PATH_MAX], bool *is_guarded);

/* Makes that slice's cgroup, or with NULL those of `cgroups`, and confines or guards them. */
int paths_hold(const json_t *selection, const char *slice, struct error *error);

/* The same for all, but for the slices that are not there. */
int paths_apply(const json_t *selection, struct error *error);

/* Attaches the children of each guarded parent that match, and lets them and the others pass. */
int paths_judge(const json_t *selection, bool only_new, struct error *error);

bool paths_wants(const json_t *selection, const json_t *mark);
