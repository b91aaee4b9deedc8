/* Decides whether a user's request is well formed, and in its place. No I/O. */
#pragma once

#include "datapath/remote_protocol.h"

/* What a connection has achieved. Each comes once. */
enum progress {
    PROGRESS_KNOWN = 1,
    PROGRESS_CREATED = 2,
    PROGRESS_ENTERED = 4,
    PROGRESS_TRACKING = 8,
};

/* `progress` is a set of those. After this, each field that the kind uses is in its range. */
bool request_is_valid(const struct remote_request *request, bool has_fd, unsigned progress);

/* What it adds to the progress, if it succeeds. It must be valid. */
unsigned request_progress(const struct remote_request *request);
