/* The files that hold a CA's key: the daemon's own, and those that a policy's `ca` names. */
#pragma once

#include "engine/secrets/source.h"
#include "pki/keyring.h"

#define KEY_FOLDER "ca" /* in the state folder */
#define KEY_SUFFIX ".pem"

/* -ENOENT if there is none. One that anyone but us could have read or written is refused. */
int key_file_load(const char *state, const char *consumer, struct keyring *keyring,
                  struct error *error);

/* It has reached the disk when this returns. */
int key_file_save(const char *state, const char *consumer, const struct keyring *keyring,
                  struct error *error);
int key_file_remove(const char *state, const char *consumer, struct error *error);

/* Reads the policy's `ca` with the owner's rights. A failure is -EINVAL, and leaves it empty. */
int key_file_read_given(const struct secret_owner *owner, const struct policy *policy,
                        struct keyring *keyring, struct error *error);

/* Judges as much of it as the owner may read. -EACCES if that is good, but is not all. */
int key_file_try_given(const struct secret_owner *owner, const struct policy *policy,
                       struct error *error);
