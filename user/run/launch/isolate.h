/* Keeps the command from tracing or reading a process outside, which could act for it. */
#pragma once

#include <stdbool.h>

#include "util/error.h"

/* That takes a user namespace or a Landlock domain, and where one cannot be had, the other. */
bool isolate_prefers_user_namespace(bool restricts_files);
bool isolate_has_landlock(void);

/* Does Landlock keep the command from abstract sockets too? */
bool isolate_closes_abstract_sockets(void);

struct isolation {
    bool restricts_files; /* an allowlist follows */
    bool shares_user;     /* with peergate, so that it could kill that, and with it the log */
    bool is_apart;        /* it is in a user namespace already */
    bool closes_tcp;
};

/* For a process that still has its capabilities. */
int isolate_process(struct isolation isolation, struct error *error);

/*
 * For one that can have no namespace. Where Landlock can, an inner domain also closes TCP and
 * signals to the outside, in case the filter lets a call through.
 */
int isolate_by_landlock(bool is_inner, struct error *error);
