/*
 * The selectors of all consumers, for the programs that must know them while no daemon runs.
 *
 * A selection is an array. Each item has `consumer`, `kind`, `pattern`, and the `file` and the
 * place `where` it was written. A user has become a slice, and keeps the name in `user`.
 */
#pragma once

#include "policy/model/policy.h"
#include "proto/json/value.h"
#include "util/error.h"
#include "util/paths.h"

#define POLICY_DIRECTORY "/etc/peergate/policies"

/* Of this boot; and of the last, where systemd's generator can read it before /var is there. */
#define SELECTION_IN_FORCE RUN_DIRECTORY "/selectors"
#define SELECTION_KEPT     POLICY_DIRECTORY "/.selectors"

/* The kind is "unit", "slice", "cgroup", "label", "image" or "default". */
bool selection_is(const json_t *item, const char *kind);
bool selection_has(const json_t *selection, const char *kind);
bool selection_has_containers(const json_t *selection);

/* Adds all that it can, and fails if a user is unknown. That one keeps the slice it last had. */
int selection_add_policy(json_t *selection, const struct policy *policy, struct error *error);
void selection_add_default(json_t *selection, const char *consumer);

/* What can be read of a file that may be bad, and if it is, what it last selected. */
void selection_add_file(json_t *selection, const char *path);

/* Has it the same kind and pattern, of any consumer? */
bool selection_includes(const json_t *selection, const json_t *item);

/*
 * A file that allows nothing and selects nothing may have been emptied or cut short, so it keeps
 * what it selected `before`, unless it says `applies_to: {}`. Call it after all else is added.
 */
void selection_inherit(json_t *selection, const json_t *before, const struct policy *policy);

/* Fails if two consumers select one cgroup. Those selectors then name no consumer, and so hold. */
int selection_settle(json_t *selection, struct error *error);

int selection_publish(json_t *selection, struct error *error);

/* Until a daemon has run in this boot, it is the last boot's and that of the policy directory. */
int selection_read(json_t **selection, struct error *error);
