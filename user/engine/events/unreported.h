/* The events that the hooks or a worker could only count. */
#pragma once

#include "engine/state/state.h"

/* Under a budget they are a sum of their kind, and else they are lost. */
void unreported_add(const struct attachment *attachment, enum layer layer, enum verdict verdict,
                    enum reason reason, uint64_t count);

/* Reports the hooks' new counts. Returns whether there may be refusals among them. */
bool unreported_collect(struct attachment *attachment, const enum reason reasons[OUTCOME_COUNT]);
