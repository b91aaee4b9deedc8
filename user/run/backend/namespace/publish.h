/* --publish: carries connections from the host's loopback to the same port of the workload's. */
#pragma once

#include "run/backend/namespace/helper.h"
#include "run/backend/namespace/network.h"
#include "util/array.h"

/* `ports` holds uint16_t. Once it is stopped, the helper still passes on the last answers. */
int publish_start(const struct array *ports, const struct network *network, struct helper *helper,
                  struct error *error);
