/*
 * What the daemon does at once for a new child of a guarded cgroup. The guard's drop is an error to
 * the sender, so a child is better frozen than left to run until the helper has attached it.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Lets it pass if no selector takes it in, and else freezes it. The guard holds it if that fails.
 */
void newcomers_receive(const json_t *selection, const char *parent, const char *name,
                       uint64_t round);

/* Thaws those that were frozen before that round, by this daemon or by one that was killed. */
void newcomers_thaw(uint64_t round);
