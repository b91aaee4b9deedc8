/* The back ends that there are. */
#pragma once

#include "run/backend/backend.h"

/* In the order of preference, and then NULL. */
const struct backend *backend_at(size_t index);

bool backend_name_is_valid(const char *name);
