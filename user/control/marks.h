/*
 * Notes which cgroups a selector has claimed in this boot, so that a reload gives up just those. A
 * mark is an object with `cgroup`, `cgroup_id`, and one of `unit`, `container` and `guard` unless
 * it was the path that was selected.
 */
#pragma once

#include <jansson.h>

#include "datapath/cgroup.h"
#include "util/paths.h"

#define MARKS_DIRECTORY RUN_DIRECTORY "/selected"

/* Takes `mark`, and adds the cgroup to it. */
int marks_put(const struct cgroup *cgroup, json_t *mark, struct error *error);
int marks_put_at(const char *path, json_t *mark, struct error *error);

/* Of the cgroup itself, and not of a guard on it. */
bool marks_has(const struct cgroup *cgroup);
void marks_drop(const struct cgroup *cgroup);

void marks_remove(const json_t *mark);

/* A new array. The marks of cgroups that are gone are removed. */
json_t *marks_list(void);
