/*
 * Makes the pinned maps of another build fit this one. Its hooks go on using their maps meanwhile,
 * and no pin changes before its successor is complete, so a crash at any point loses nothing.
 *
 * A map that is missing is made, and one that differs only in capacity is kept as it is. Any other
 * change needs a row in the table of migration.c.
 */
#pragma once

#include "util/error.h"

struct bpf_object;

/* Removes the successors that a crash left half made. */
void migration_begin(const char *pins);

/* Before the load: gives each map of the object the pin that it is to reuse, or to make. */
int migration_plan(struct bpf_object *object, const char *pins, struct error *error);

/* After the load: fills each successor, and pins it in place of the map that it succeeds. */
int migration_finish(const struct bpf_object *object, const char *pins, struct error *error);
