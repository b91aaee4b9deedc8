/* What the back ends share of `open`. */
#pragma once

#include "run/state.h"

/* Opens the engine, fetches the secrets and attaches. It releases the plan. */
int backend_start_engine(struct run *run, const struct engine_options *options,
                         struct attach_plan *plan, struct error *error);

/* The same, but it leaves the waiting for the workers to the caller. */
int backend_begin_engine(struct run *run, const struct engine_options *options,
                         struct attach_plan *plan, struct completion_wait *attached,
                         struct error *error);
