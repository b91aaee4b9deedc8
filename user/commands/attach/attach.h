/* `peergate attach` and `peergate detach`: from a target as the user names it to a request. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

/* Exactly one of the first four is set. */
struct attach_target {
    const char *cgroup;
    pid_t pid;
    const char *container;
    const char *unit; /* as unit_name() gives it */
    bool starting;    /* systemd runs us as the ExecCondition of that unit */
    bool selected;    /* from the drop-in of a selector */
};

int target_attach(const struct attach_target *target, const char *consumer, struct error *error);
int target_detach(const struct attach_target *target, struct error *error);
