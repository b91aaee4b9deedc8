/* The back ends that there are. */
#pragma once

#include "run/backend/backend.h"

/* Why none of them works. */
#define INSIDE_RUN_TEXT                                                                            \
    "this is already inside a run, and runs do not nest; start the command itself, which stays "   \
    "confined"

/* Stands for `kernel` behind a sudo that needs no password. It has only names and a probe. */
extern const struct backend sudo_backend;

/* In the order of preference, and then NULL. */
const struct backend *backend_at(size_t index);

bool backend_name_is_valid(const char *name);
const char *backend_title(const struct backend *backend);
