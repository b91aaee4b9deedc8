/*
 * Gives a workload a copy of its system's trust store that also holds our CA. Whole folders are
 * copied, because update-ca-certificates could not replace a file that is a mount point.
 */
#pragma once

#include "util/error.h"
#include "util/file.h"

#define SYSTEM_HASHED_FOLDER "/etc/ssl/certs" /* where OpenSSL finds a root by its name's hash */
#define SYSTEM_ANCHOR_PARENT "/usr/local/share"
#define SYSTEM_ANCHOR_NAME   "ca-certificates" /* from which that program builds the store anew */
#define SYSTEM_BUNDLES_NAME                                                                        \
    "peergate" /* under `run`, what the variables name is in this folder                           \
                */
#define SYSTEM_BUNDLES_FOLDER SYSTEM_HASHED_FOLDER "/" SYSTEM_BUNDLES_NAME

enum {
    SYSTEM_STORE_COUNT = 5
};

/* Where each kind of system has its store. */
const char *system_store_folder(size_t index);

/* The path of the first bundle that a copy would add the CA to, or NULL. The caller frees it. */
char *system_store_find_bundle(int root);

/*
 * Fills the empty directory `into` from that folder below `root`, whose links may be hostile.
 * -ENOENT if the system has no such store.
 */
int system_store_copy(size_t index, int root, const struct bytes *authority, int into,
                      struct error *error);

/* A mount with such a copy that is not yet attached, and the folder that it is for. */
struct store_mount {
    int copy;
    int folder;
};

/* Release it after a failure too. If there is no such store, it is left with nothing to attach. */
int store_mount_prepare(size_t index, int root, const struct bytes *authority,
                        struct store_mount *mount, struct error *error);

/* Once nothing more is to be added: makes the copy read-only if its folder is. */
int store_mount_finish(const struct store_mount *mount, struct error *error);

/* For a process in the mount namespace of that root. */
int store_mount_attach(const struct store_mount *mount, struct error *error);

void store_mount_release(struct store_mount *mount);
