#include "datapath/relayed/memory.h"

#include <sys/mman.h>

#include "util/macros.h"

static struct relay_memory layout(uint32_t capacity)
{
    return (struct relay_memory){
        .peers = {sizeof(struct approval_key), sizeof(struct approval), capacity, NULL},
        .names = {sizeof(struct name_key), sizeof(struct approval), capacity, NULL}};
}

int relay_memory_create(uint32_t capacity, int files[RELAY_FILE_COUNT])
{
    const struct relay_memory memory = layout(capacity);

    files[RELAY_FILE_PEERS] = shared_table_create(&memory.peers);
    files[RELAY_FILE_NAMES] = shared_table_create(&memory.names);
    files[RELAY_FILE_LEDGER] = shared_file_create(sizeof(*memory.ledger));
    for (size_t i = 0; i < RELAY_FILE_COUNT; i++)
        if (files[i] < 0)
            return files[i];
    return 0;
}

int relay_memory_map(struct relay_memory *memory, uint32_t capacity,
                     const int files[RELAY_FILE_COUNT], struct approvals *peers,
                     struct approvals *names)
{
    *memory = layout(capacity);
    memory->ledger = shared_file_map(files[RELAY_FILE_LEDGER], sizeof(*memory->ledger));
    if (!memory->ledger)
        return last_error();
    *peers = (struct approvals){-1, &memory->peers, memory->ledger->peer_uses};
    *names = (struct approvals){-1, &memory->names, memory->ledger->name_uses};

    const int status = shared_table_map(&memory->peers, files[RELAY_FILE_PEERS]);
    return status < 0 ? status : shared_table_map(&memory->names, files[RELAY_FILE_NAMES]);
}

void relay_memory_unmap(struct relay_memory *memory)
{
    shared_table_unmap(&memory->peers);
    shared_table_unmap(&memory->names);
    if (memory->ledger)
        munmap(take_pointer(&memory->ledger), sizeof(*memory->ledger));
}
