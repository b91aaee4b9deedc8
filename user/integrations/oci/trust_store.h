/* Puts a consumer's CA into the trust store that a container sees. Its image keeps its own. */
#pragma once

#include <sys/types.h>

#include "integrations/oci/bundle.h"

/* Makes the folders that an image lacks, before its root turns read-only. Can it get a store? */
bool trust_store_prepare(const struct bundle *bundle);

/* For a container whose mounts are complete. The caller ends up in its mount namespace. */
int trust_store_cover(pid_t container, const struct bytes *authority, struct error *error);
