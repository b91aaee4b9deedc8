/* A child of ours in the run's user namespace. The workload can neither trace nor read it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "util/error.h"

struct helper {
    pid_t pid; /* or 0 */
    int line;  /* each side can read its end once the other has let go */
};

struct helper_plan {
    const char *name;
    int namespace;   /* of any kind, to join */
    const int *kept; /* the descriptors that it needs, beside standard error */
    size_t kept_count;
    int (*work)(const void *context, int line);
    const void *context;
};

int helper_start(const struct helper_plan *plan, struct helper *helper, struct error *error);

struct run;

/* Starts the one that keeps the command's hidden paths covered. If it ends, so must the command. */
int helper_watch_covers(const struct run *run, struct helper *helper, struct error *error);

/* Lets go of the line, and waits for the helper. It is killed if it takes over a second. */
void helper_stop(struct helper *helper);

/* Does not wait: the kernel takes many milliseconds to end a process that has inotify watches. */
void helper_kill(struct helper *helper);
