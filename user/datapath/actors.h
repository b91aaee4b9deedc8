/* The maps `actors` and `askers`: who made a call, or sent a DNS query. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/actor_layout.h"
#include "datapath/maps.h"

enum {
    ACTOR_PATH_SIZE = sizeof(((struct actor *)0)->names) + 1
};

struct actor_facts {
    uint64_t attachment;
    uint32_t pid;
    uint32_t uid;
    char cgroup[ACTOR_PATH_SIZE]; /* below the attachment's; empty for that one, or if unknown */
    char binary[ACTOR_PATH_SIZE]; /* empty if unknown */
};

bool actors_get(const struct datapath_maps *maps, uint32_t key, struct actor_facts *facts);

/* The key of the actor that sent it, or 0. */
uint32_t actors_find_asker(const struct datapath_maps *maps, const struct query_key *query);
