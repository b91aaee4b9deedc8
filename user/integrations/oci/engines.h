/* Whether the container engines of this host would run our hook. */
#pragma once

#include "util/error.h"

/* Fails for one that is installed and would not, with what to do about it. */
int engines_check(struct error *error);
