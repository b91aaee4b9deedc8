/* Brings the host in line with a selection. One failure does not keep it from the rest. */
#pragma once

#include <jansson.h>

#include "util/error.h"

int apply_selection(const json_t *selection, struct error *error);
