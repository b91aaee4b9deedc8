/*
 * Keeps `applies_to` in force. What has to ask systemd, an engine or a workload's files could wait
 * for long, so a child does that, as a client: see commands/select.
 */
#pragma once

#include "daemon/state.h"

/* Fails for an unknown user or default consumer, or for two consumers of one cgroup. */
int selectors_list(const struct daemon *daemon, const struct consumer_list *consumers,
                   json_t **selection, struct error *error);

/* Warns of each selector in force that `selection` lacks. */
void selectors_tell_removed(const struct daemon *daemon, const json_t *selection, bool is_dry_run,
                            struct warning_sink warnings);

/* These two return TASK_PENDING if the completion will be called. */
int selectors_check(struct daemon *daemon, json_t *selection, struct completion done,
                    struct error *error);
int selectors_apply(struct daemon *daemon, json_t *selection, struct warning_sink warnings,
                    struct completion done, struct error *error);

/* Checks and applies, once the control socket is open. It runs the loop, and only warns. */
int selectors_start(struct daemon *daemon, struct error *error);

/* Before the control socket opens. */
int selectors_prepare(struct daemon *daemon, struct error *error);
void selectors_release(struct selectors *selectors);
