/* Which back end a run takes. */
#pragma once

#include "run/state.h"

/*
 * Reads the run's policy, and sets its `backend` to the first that works here and can enforce that.
 * If it takes sudo, this does not return.
 */
int backend_choose(struct run *run, int argc, char **argv, struct error *error);
