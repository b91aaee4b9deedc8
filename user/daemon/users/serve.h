/* `peergate serve`, the daemon through which a user's run gets the kernel's hooks. */
#pragma once

#include "util/error.h"

/* Returns at SIGTERM or SIGINT. Each run has a process of its own, which goes on without this. */
int serve_users(struct error *error);
