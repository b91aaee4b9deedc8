/* What the relayed datapath has for maps: three files in memory, which engine and workers share. */
#pragma once

#include "datapath/approvals.h"

enum relay_file {
    RELAY_FILE_PEERS, /* the gateway can only read the first two */
    RELAY_FILE_NAMES,
    RELAY_FILE_LEDGER,
    RELAY_FILE_COUNT,
};

/* What the gateway writes. */
struct relay_ledger {
    struct counters counters;
    _Atomic uint64_t peer_uses[USE_SLOTS];
    _Atomic uint64_t name_uses[USE_SLOTS];
};

/* Zeroed, it has nothing mapped. */
struct relay_memory {
    struct shared_table peers;
    struct shared_table names;
    struct relay_ledger *ledger;
};

/* The caller closes the files, also after a failure. */
int relay_memory_create(uint32_t capacity, int files[RELAY_FILE_COUNT]);

/* `peers` and `names` then point into `memory`. */
int relay_memory_map(struct relay_memory *memory, uint32_t capacity,
                     const int files[RELAY_FILE_COUNT], struct approvals *peers,
                     struct approvals *names);
void relay_memory_unmap(struct relay_memory *memory);
