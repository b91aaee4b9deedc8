/* One cgroup that a selector takes, or gives up. */
#pragma once

#include "control/client.h"
#include "datapath/cgroup.h"

/* Prints the message as a line for the daemon. */
extern const struct warning_sink claim_warnings;

/*
 * Has it attached, unless that was done by hand. If that fails, it is left unable to send, with a
 * warning: only a cgroup that is neither is an error. Takes `mark`.
 */
int claim_take(const struct cgroup *cgroup, const char *consumer, pid_t pid, json_t *mark,
               struct error *error);

/* For one that has no one consumer, for the reason in `why`. Any attachment stays. */
int claim_hold(const struct cgroup *cgroup, const struct error *why, json_t *mark,
               struct error *error);

int claim_give_up(json_t *mark, struct error *error);

bool claim_is_by_hand(const struct cgroup *cgroup);
