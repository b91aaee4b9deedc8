/* Reads what the hooks report, and adds what only user space knows: the name, the rule, the why. */
#pragma once

#include "datapath/rings.h"
#include "engine/state/state.h"

int hook_events_open(struct engine *engine);
void hook_events_close(struct engine *engine);

/* Reads a bounded number of events, and reports those that the kernel had to drop. */
void hook_events_drain(struct engine *engine);

/* The same, with a bound that covers a full ring. */
void hook_events_flush(struct engine *engine);

/* One of the hooks', or of a relay. Its context is the engine. */
hook_event_handler hook_events_take;
