/* Confines a command to a network namespace that leads only to the gateway. It needs no root. */
#pragma once

#include "run/backend/backend.h"

extern const struct backend namespace_backend;
