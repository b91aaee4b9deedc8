/* Turns selectors into drop-ins, whenever systemd boots or reloads, and before it starts a unit. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "util/error.h"

#define GENERATOR_NAME "peergate-generator"

/* Makes and guards the parents that `cgroups` names. */
#define HOLD_UNIT "peergate-hold.service"

int generator_run(const char *path, struct error *error);

bool generator_is_installed(void);

/* Has systemd read what this selection needs? */
bool generator_is_current(const json_t *selection);
