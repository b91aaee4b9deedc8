/* `peergate status --unconfined`. It asks the kernel, and so needs no daemon. */
#pragma once

#include <stdbool.h>

#include "util/error.h"

int unconfined_print(bool json, struct error *error);
