#include "daemon/kept.h"

#include <string.h>

#include "daemon/stand_ins.h"
#include "policy/load/pack.h"
#include "proto/json/value.h"

/* Without a `baseline`, it has the one that it had. */
static int put(struct consumer_list *next, const struct consumer *old,
               const struct policy_files *baseline, struct error *error)
{
    CLEANUP(unpacked_source_release) struct unpacked_source unpacked = {0};
    const char *name = old->policy->consumer;

    if (policy_unpack(&old->packed, &unpacked) < 0)
        return error_system(error, -ENOMEM, "cannot keep the policy of %s", name);
    if (baseline)
        unpacked.source.baseline = policy_files_list(baseline);
    unpacked.source.is_stored = true;
    consumer_list_remove(next, name);

    const int status = consumer_list_add(next, unpacked.source, NULL, error);
    return status < 0 ? status : consumer_list_check_successor(name, old, next, error);
}

static int keep(struct consumer_list *next, const struct consumer_list *last,
                const struct consumer *old, const char *problem, struct error *error)
{
    CLEANUP(policy_files_release) struct policy_files baseline = {0};
    const char *name = old->policy->consumer;

    /* Today's baseline binds it too, if that is good and the policy can run under it. */
    if ((consumer_list_read_baseline(&baseline, error) < 0 ||
         put(next, old, &baseline, error) < 0) &&
        put(next, old, NULL, error) < 0)
        return -EINVAL;

    const bool is_stand_in = json_object_get(last->problems, name) != NULL;

    /* The selectors that it keeps go on confining, whatever can be read of its file. */
    AUTO_FREE char *why = strndup(
        problem, old->policy->selector_count > 0 ? stand_ins_mistake_length(problem) : SIZE_MAX);
    if (!why || consumer_problems_add(is_stand_in ? &next->problems : &next->kept, name, why) < 0)
        return error_system(error, -ENOMEM, "cannot keep the policy of %s", name);
    if (!is_stand_in)
        json_object_del(next->problems, name);
    return 0;
}

/* A file may be too broken to tell its consumer, and then its stand-in has another name. */
static const char *find_problem(const struct consumer_list *next, const struct policy *old)
{
    const struct consumer *found = consumer_list_find(next, old->consumer);

    for (size_t i = 0; !found && i < next->count; i++)
        if (strcmp(next->items[i]->policy->source, old->source) == 0)
            found = next->items[i];
    return found ? json_string_value(json_object_get(next->problems, found->policy->consumer))
                 : NULL;
}

static bool is_attached(const json_t *records, const char *name)
{
    for (size_t i = 0; i < json_array_size(records); i++)
        if (strcmp(json_member(json_array_get(records, i), "consumer"), name) == 0)
            return true;
    return false;
}

int kept_merge(struct consumer_list *next, const struct consumer_list *last, const json_t *records,
               struct error *error)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < last->count; i++) {
        const struct consumer *old = last->items[i];
        const char *name = old->policy->consumer;
        const char *problem = find_problem(next, old->policy);
        struct error refusal;

        if (problem && !json_object_get(last->problems, name))
            status = keep(next, last, old, problem, error);
        else if (is_attached(records, name) &&
                 consumer_list_check_successor(name, old, next, &refusal) < 0)
            status = keep(next, last, old, refusal.text, error);
    }
    return status;
}

int kept_take_all(struct consumer_list *next, const struct consumer_list *last, const char *problem,
                  struct error *error)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < last->count; i++)
        status = keep(next, last, last->items[i], problem, error);
    return status;
}
