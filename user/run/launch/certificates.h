/* Hands the command the gateway's CA, in the stores, files and variables that programs look in. */
#pragma once

#include "run/launch/own_roots.h"

struct certificates {
    struct own_roots own;
    struct bytes authority; /* ours; empty if there is nothing to hand over */
    struct bytes extra;     /* all but the system's roots */
    struct bytes bundle;    /* with them */
    struct bytes java;
    const struct string_list *writable; /* patterns: a system store there is left as it is */
    const struct string_list *hidden;   /* patterns */
    const char *folder; /* for the three files, if the command has no mounts of its own */
    bool is_in_store;   /* the three files go into the system store, and else into RUN_DIRECTORY */
};

/* Finds the roots that the user has configured. Call it with the invoker's rights. */
void certificates_keep_own(struct certificates *certificates,
                           const struct string_list *environment);

/* Makes the rest from `authority` and `extra`, and points the variables to where they will be. */
int certificates_complete(struct certificates *certificates, struct string_list *environment);

/* For a process in a mount namespace of its own, once RUN_DIRECTORY has been covered. */
int certificates_install(const struct certificates *certificates, const struct account *user,
                         const struct string_list *environment, struct error *error);

/* Puts the three files into `folder` instead. */
int certificates_write(const struct certificates *certificates, struct error *error);

void certificates_release(struct certificates *certificates);
