/* The readers that the target `control` chooses among. */
#pragma once

#include "fuzz/support/fuzz.h"

/* A byte that says where to split it, and what a client sends to the daemon's socket. */
void fuzz_request(struct input input);

/* A byte that picks the worker, and the stream of its reports. */
void fuzz_reports(struct input input);

/* A line of the log. */
void fuzz_event(struct input input);

/* A bundle's config.json, or a container's state. */
void fuzz_bundle(struct input input);

/* A selection on one line, and then what an engine's files say of a container. */
void fuzz_container_records(struct input input);

/* The arguments of runc, one on each line. */
void fuzz_runtime_call(struct input input);
