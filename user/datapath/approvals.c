#include "datapath/approvals.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "datapath/prune.h"

/* Elements that share one are at worst renewed for each other's sake. */
static _Atomic uint64_t *use_of(struct approvals approvals, const void *key)
{
    return &approvals.uses[shared_table_hash(approvals.table, key) % USE_SLOTS];
}

static void add_use(struct approvals approvals, const void *key, struct approval *approval)
{
    const uint64_t used = *use_of(approvals, key);

    approval->used_ns = MAX(approval->used_ns, used);
}

int approvals_get(struct approvals approvals, const void *key, struct approval *approval)
{
    if (!approvals.table)
        return bpf_map_lookup_elem(approvals.map, key, approval);

    const int status = shared_table_get(approvals.table, key, approval);
    if (status == 0)
        add_use(approvals, key, approval);
    return status;
}

int approvals_put(struct approvals approvals, const void *key, const struct approval *approval)
{
    return approvals.table ? shared_table_put(approvals.table, key, approval)
                           : bpf_map_update_elem(approvals.map, key, approval, BPF_ANY);
}

int approvals_remove(struct approvals approvals, const void *key)
{
    if (!approvals.table)
        return map_remove(approvals.map, key);
    shared_table_remove(approvals.table, key);
    return 0;
}

int approvals_list(struct approvals approvals, uint32_t *position, void *keys,
                   struct approval *values, uint32_t *count)
{
    if (!approvals.table)
        return bpf_map_lookup_batch(approvals.map, position, position, keys, values, count, NULL);

    const int status = shared_table_list(approvals.table, position, keys, values, count);
    for (size_t i = 0; (status == 0 || status == -ENOENT) && i < *count; i++)
        add_use(approvals, (const char *)keys + i * approvals.table->key_size, &values[i]);
    return status;
}

void approvals_note_use(struct approvals approvals, const void *key, uint64_t now)
{
    *use_of(approvals, key) = now;
}
