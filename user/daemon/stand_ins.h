/*
 * The consumers of a daemon that starts. One whose file is bad is held back: a policy that blocks
 * everything stands in for it, until a reload succeeds.
 */
#pragma once

#include "daemon/consumers.h"

/* Fails only if the directory cannot be listed, or memory is short. */
int stand_ins_load(const char *directory, const struct warning_sink *warnings,
                   struct consumer_list *consumers, struct error *error);

/* A stand-in's problem begins with the mistake, and goes on to what its selectors miss. */
size_t stand_ins_mistake_length(const char *problem);
