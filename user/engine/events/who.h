/* Adds to an event what the hooks have noted about the process behind it. */
#pragma once

#include "bpf/actor_layout.h"
#include "engine/state/state.h"

/* For an event that has its `pid`. */
void who_called(const struct engine *engine, uint32_t actor, struct audit_event *event);

void who_asked(const struct engine *engine, const struct query_key *query,
               struct audit_event *event);
