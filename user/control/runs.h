/*
 * Which runs there are. Each has a card beside its socket, which only its owner can read, so that
 * even a stopped run can be listed and found by its name.
 */
#pragma once

#include "proto/json/value.h"
#include "util/error.h"

enum {
    RUN_NAME_SIZE = 64
};

/* It must not be taken for a pid or an option. */
bool run_name_is_valid(const char *name);

/* "run-PID", with a suffix if a run in another PID namespace has that. */
void runs_name_instance(char *instance, size_t size);

/* Takes the card, whose `name` no other run of that owner may have. Those of dead runs go. */
int runs_publish(const char *instance, uid_t owner, json_t *card, struct error *error);

/* The cards of the live runs that the caller may use, by pid, each with its `instance`. */
json_t *runs_list(void);

/* By a name or a pid, or with NULL the only one. */
int runs_find(const char *selector, json_t **card, struct error *error);
