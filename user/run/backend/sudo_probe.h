/* Whether the back end `kernel` can be had through sudo. */
#pragma once

#include "util/error.h"

/* Could root, started from this process, attach anything? It starts no program. */
int sudo_probe_reach(struct error *error);

/*
 * Would sudo start `peergate run` without a password? A refusal is remembered for a day, or until
 * sudoers changes, since asking takes as long as a whole start, and sudo may log it.
 */
int sudo_probe_silent(struct error *error);
