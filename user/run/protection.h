/* A run's side of the protection of files: what it asks for, and the events that come of it. */
#pragma once

#include "run/state.h"

int protection_plan(struct run *run, struct protect_plan *plan, struct error *error);

/* Takes the reports so far. The first names the supervisor, before the command starts. */
void protection_drain(struct run *run);

/* Takes the last reports and ends the supervisor, once the command's processes are gone. */
void protection_finish(struct run *run);

void protection_release(struct run *run);
