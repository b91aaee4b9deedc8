/* The metrics that tell how the daemon itself is doing: latencies, room, workers, secrets, CAs. */
#pragma once

#include <event2/buffer.h>

#include "control/instance.h"

void health_put(const struct instance *instance, struct evbuffer *out);
