#include "datapath/budgets.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "datapath/prune.h"

int budgets_create(const struct datapath_maps *maps, uint64_t cgroup_id)
{
    const int status =
        bpf_map_update_elem(maps->budgets, &cgroup_id, &(struct budget){0}, BPF_NOEXIST);

    return status == -EEXIST ? 0 : status;
}

/* In this order, since what was reported must never be more than what was counted. */
int budgets_remove(const struct datapath_maps *maps, uint64_t cgroup_id)
{
    const int status = map_remove(maps->reported_sums, &cgroup_id);

    return status < 0 ? status : map_remove(maps->budgets, &cgroup_id);
}

int budgets_prune(const struct datapath_maps *maps, bool (*keep)(uint64_t cgroup_id, void *context),
                  void *context)
{
    const int status = map_prune_cgroups(maps->reported_sums, keep, context);

    return status < 0 ? status : map_prune_cgroups(maps->budgets, keep, context);
}

static uint64_t total_of(const struct sums *sums)
{
    uint64_t total = 0;

    for (size_t i = 0; i < OUTCOME_SLOTS; i++)
        total += sums->refused[i] + sums->passed[i];
    return total;
}

int budgets_take_sums(const struct datapath_maps *maps, uint64_t cgroup_id, uint64_t *total,
                      struct sums *sums)
{
    struct sums reported = {0};
    struct budget now;
    int status = bpf_map_lookup_elem(maps->budgets, &cgroup_id, &now);

    if (status < 0 || total_of(&now.sums) == *total)
        return status;
    status = bpf_map_lookup_elem(maps->reported_sums, &cgroup_id, &reported);
    if (status == 0 || status == -ENOENT)
        status = bpf_map_update_elem(maps->reported_sums, &cgroup_id, &now.sums, BPF_ANY);
    if (status < 0)
        return status;

    *total = total_of(&now.sums);
    for (size_t i = 0; i < OUTCOME_SLOTS; i++) {
        sums->refused[i] = now.sums.refused[i] - reported.refused[i];
        sums->passed[i] = now.sums.passed[i] - reported.passed[i];
    }
    return 1;
}
