/* Takes over the attachments of an earlier engine on the same maps. It is part of the start. */
#pragma once

#include "engine/state/state.h"

/* For when all have been added. It runs the loop until they are enforced by our own hooks. */
int takeover_finish(struct engine *engine, struct error *error);

/* The other side of that: leaves the gateways to drain. It runs the loop. */
void takeover_prepare(struct engine *engine);
