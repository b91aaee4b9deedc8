/*
 * Keeps hold of a command's descendants where there is no cgroup. Each one whose parent ends
 * becomes our child, so when none of our children is the workload's, it has no process left.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

struct workload {
    pid_t command;
    bool (*holds)(const void *context, pid_t pid); /* did that process come from the command? */
    const void *context;
};

/* Before the command starts. */
int descendants_adopt(struct error *error);

/* Collects those that have ended, but for the command, if we have adopted any. */
void descendants_collect(const struct workload *workload);

/* Kills them all, and waits for them to go. */
void descendants_kill(const struct workload *workload);
