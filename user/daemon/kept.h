/*
 * At a restart, a consumer whose file cannot take effect keeps the policy that was last in force,
 * so that its workloads go on.
 */
#pragma once

#include "daemon/consumers.h"

/* Puts consumers of `last` into `next`, for its stand-ins and for what the `records` need. */
int kept_merge(struct consumer_list *next, const struct consumer_list *last, const json_t *records,
               struct error *error);

/* For a directory that cannot be listed. */
int kept_take_all(struct consumer_list *next, const struct consumer_list *last, const char *problem,
                  struct error *error);
