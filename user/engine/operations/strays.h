/* Cgroups that an earlier daemon attached, and of which this one found no record. */
#pragma once

#include "engine/state/state.h"

void strays_report(const struct engine *engine, const struct warning_sink *sink);
