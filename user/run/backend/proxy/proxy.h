/*
 * The back end that needs no namespace. The command finds the gateway by the proxy variables, and
 * the supervisor pins it to that: see run/protect/pinned/pinning.h.
 */
#pragma once

#include "run/backend/backend.h"

extern const struct backend proxy_backend;
