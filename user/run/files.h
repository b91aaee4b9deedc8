/* All that a run reads with the invoker's rights. */
#pragma once

#include "run/state.h"

/* Says before sudo asks for a password that there is no policy to run under. */
int run_check_start(struct run *run, struct error *error);

/* Fails if the host has a baseline, or may have one, that this process cannot read. */
int run_check_baseline(struct error *error);

/* Finds the users, and loads the policy. That changes nothing, and its warnings are held back. */
int run_read_policy(struct run *run, struct error *error);

/* Puts back what that has read from pipes, for a peergate behind sudo to read. */
int run_refill_pipes(const struct run *run, struct error *error);

#define KEY_BEHIND_SUDO "the change to the user behind sudo"

/* The first key or option that this back end could not enforce for the run, or NULL. */
const char *run_unmet_key(const struct run *run, const struct backend *backend,
                          const struct policy *policy);

/* Once the back end is chosen: gives those warnings, and opens the rest. */
int run_open_files(struct run *run, struct error *error);

/* Refuses a policy that needs more than the running back end can do. Its context is the run. */
int run_check_policy(void *context, const struct policy *policy, struct error *error);

/* Answers `reload`, and no other command. Its context is the run. */
control_handler run_reload;
