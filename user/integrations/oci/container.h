/*
 * Attaches the container that an OCI state describes, to the consumer that choice.h gives it. With
 * none, nothing is done. One that could reach around the hooks is refused.
 */
#pragma once

#include "policy/model/policy.h"
#include "util/error.h"
#include "util/file.h"

/*
 * Could a selector or the daemon's default take the container of this bundle? If it is
 * known already, this gives its consumer.
 */
bool container_is_claimed(const char *id, const char *folder, const char *fallback,
                          char consumer[CONSUMER_SIZE]);

/* For a createRuntime hook, which reads the state from its input. */
int container_attach(int state_fd, const char *fallback, struct error *error);

/* For one that is about to start: attaches it anew, with its name files as they now are. */
int container_reattach(const struct bytes *state, const char *fallback, struct error *error);
