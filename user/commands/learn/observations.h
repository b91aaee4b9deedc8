/* What a workload used, gathered from its events. It grows with the hosts, not with the events. */
#pragma once

#include "audit/summary.h"
#include "commands/learn/requests.h"
#include "util/arena.h"
#include "util/set.h"

enum {
    OBSERVATION_ADDRESSES = 16
};

struct use {
    SLIST_ENTRY(use) link;
    struct service service;
    bool binary_was_refused;
    bool is_by_address; /* so its name may be any that led there */
    char binary[];      /* as in an event, or empty */
};

/* A name, or an address that was reached without one. */
struct observation {
    struct table_node node;
    SLIST_HEAD(, use) uses;
    struct address addresses[OBSERVATION_ADDRESSES]; /* if any was not global, the first is not */
    size_t address_count;
    bool is_literal;
    bool has_records; /* other than addresses */
    char host[];
};

struct observations {
    struct table hosts;
    struct set uses;
    struct arena arena;
    struct summary refusals; /* what did not pass, or passed against an explicit rule */
    struct requests requests;
    bool with_binaries;
    bool out_of_memory;
};

void observations_init(struct observations *observations, bool with_binaries);
void observations_release(struct observations *observations);
void observations_add(struct observations *observations, const struct audit_event *event);

/* Walks in no particular order, from NULL to NULL. */
const struct observation *observations_next(const struct observations *observations,
                                            const struct observation *at);
