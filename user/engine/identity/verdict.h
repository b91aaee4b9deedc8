/* From what an executable is, to the binary groups that it belongs to. */
#pragma once

#include "engine/identity/examine.h"
#include "engine/identity/records.h"
#include "policy/model/policy.h"

/* The examination is of the policy's patterns. This records a path at its first use. */
/* It is zero while a record that it needs is on its way to the disk: ask again after that. */
struct executable_verdict verdict_on(const struct examination *examination,
                                     const struct policy *policy, uint64_t began,
                                     struct records *records);

/* What `peergate trust` says about a path. */
struct acceptance {
    const char *path;
    const char *target; /* the same without links, or NULL if the host has no such file */
    struct digest digest;
};

/* Makes the consumer accept it. Returns 1 with the digest, or 0 if no rule of it names the path. */
int verdict_accept(const struct acceptance *acceptance, const struct policy *policy,
                   struct records *records, struct digest *accepted);
