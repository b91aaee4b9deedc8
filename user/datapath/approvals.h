/* Where approved_peers or approved_names is kept: in the kernel, or in shared memory. */
#pragma once

#include "bpf/layout.h"
#include "util/shared_table.h"

enum {
    USE_SLOTS = 1 << 16
};

/* It borrows what it points to. */
struct approvals {
    int map;
    const struct shared_table *table; /* unless it is NULL, in place of the map */
    _Atomic uint64_t *uses;           /* when its elements were last used, by their hashes */
};

/* In the kernel's approved_peers, each approval here begins a struct labelled_approval. */
int approvals_get(struct approvals approvals, const void *key, struct approval *approval);
int approvals_put(struct approvals approvals, const void *key, const struct approval *approval);

/* One that is not there is no error. */
int approvals_remove(struct approvals approvals, const void *key);

/* Copies up to `count`, from a `position` of 0. Returns -ENOENT with the last. */
int approvals_list(struct approvals approvals, uint32_t *position, void *keys,
                   struct approval *values, uint32_t *count);

/* For those in shared memory, what the hooks do for the others. */
void approvals_note_use(struct approvals approvals, const void *key, uint64_t now);
