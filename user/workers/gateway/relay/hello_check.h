/* On TCP that a name approved, the ClientHello must name a host that is approved for that peer. */
#pragma once

#include "proto/tls/client_hello.h"
#include "workers/gateway/relay/context.h"

struct hello_check {
    enum name_stage stage; /* while it is not STAGE_NONE, each byte must be shown to it */
    struct hello_reader reader;
};

/* Returns false if these bytes, the client's next, must not pass, and has then reported that. */
bool hello_check_pass(const struct relay_ctx *ctx, struct hello_check *check,
                      struct passage *passage, const uint8_t *data, size_t size);
