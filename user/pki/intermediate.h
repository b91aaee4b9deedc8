/* Reads the owner's own authority, and checks that clients would accept what it signs. */
#pragma once

#include "pki/keyring.h"
#include "util/error.h"

enum {
    INTERMEDIATE_FILE_LIMIT = 256 << 10,
    INTERMEDIATE_CHAIN_LIMIT = 8,
};

/*
 * From two PEM texts, which may be the same. The certificates may come in any order. Errors name
 * the files of the policy's `ca`. Release the keyring after a failure too.
 */
int intermediate_parse(const struct policy *policy, const struct bytes *certificates,
                       const struct bytes *key, struct keyring *keyring, struct error *error);

/* Without the key, only that the file holds certificates. */
int intermediate_check_certificates(const struct policy *policy, const struct bytes *certificates,
                                    struct error *error);
