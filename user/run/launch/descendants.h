/*
 * Keeps hold of a command's descendants where there is no cgroup. Each one whose parent ends
 * becomes our child, so when none of our children is the workload's, it has no process left.
 */
#pragma once

#include "run/launch/follow.h"

/* Before the command starts. */
int descendants_adopt(struct error *error);

/* Collects those that we have adopted and that have ended, but for the command. */
void descendants_collect(const struct workload *workload);

/* Kills them all, and waits for them to go. */
void descendants_kill(const struct workload *workload);
