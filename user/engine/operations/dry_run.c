#include "engine/operations/dry_run.h"

#include "engine/operations/operation.h"
#include "engine/workers/sync.h"

struct dry_run {
    struct operation operation;
    struct preview_plan plan;
};

static void finish(struct operation *operation)
{
    const struct preview_plan *plan = take_pointer(&operation->engine->preview);
    const int status = gateway_requests_status(&operation->gateways);
    struct error error;

    for (size_t i = 0; i < plan->count; i++)
        plan->changes[i].consumer->candidate = NULL;
    if (status < 0)
        operation_fail(operation,
                       error_system(&error, status, "the gateway's connections are missing"),
                       &error);
}

static void try_candidates(struct operation *operation)
{
    const struct preview_plan *plan = &OWNER_OF(operation, struct dry_run, operation)->plan;
    struct engine *engine = operation->engine;

    engine->preview = plan;
    for (const struct policy_change *at = plan->changes; at < plan->changes + plan->count; at++) {
        at->consumer->candidate = at->next;
        if (at->consumer->attachments > 0)
            worker_sync_candidate(engine, at->consumer);
    }
    engine->ops->preview(engine);
    operation_flush(operation, FLUSH_COMPLETE, true, finish);
}

int dry_run_start(struct engine *engine, const struct preview_plan *plan, struct completion done,
                  struct error *error)
{
    for (const struct policy_change *at = plan->changes; at < plan->changes + plan->count; at++)
        if (at->consumer->attachments > 0 && consumer_check_mode(at->consumer, at->next, error) < 0)
            return -EINVAL;

    struct dry_run *dry_run = operation_new(engine, sizeof(*dry_run), try_candidates, done, error);
    if (!dry_run)
        return -ENOMEM;
    dry_run->plan = *plan;
    return 0;
}
