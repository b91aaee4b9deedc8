/*
 * One name for the roots of a unit or a container, whatever its system, and the variables that lead
 * there the programs with roots of their own.
 */
#pragma once

#include "pki/system_store.h"

#define STORE_BUNDLE_FILE "ca-bundle.pem"
#define STORE_BUNDLE      SYSTEM_BUNDLES_FOLDER "/" STORE_BUNDLE_FILE

/* Ends with NULL. */
extern const char *const store_bundle_variables[];

/*
 * Adds that name to `copy`, which is to be SYSTEM_HASHED_FOLDER below `root`. It is a link, and so
 * follows update-ca-certificates. A system without a bundle gets the host's, with the CA.
 */
int store_bundle_add(int root, int copy, const struct bytes *authority, struct error *error);
