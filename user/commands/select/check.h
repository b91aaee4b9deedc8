/* Refuses a selector that this host could not keep from the first packet. */
#pragma once

#include <jansson.h>

#include "util/error.h"

int check_selection(const json_t *selection, struct error *error);
