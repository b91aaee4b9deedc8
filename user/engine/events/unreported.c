#include "engine/events/unreported.h"

#include "datapath/budgets.h"
#include "datapath/counters.h"
#include "engine/state/failures.h"

void unreported_add(const struct attachment *attachment, enum layer layer, enum verdict verdict,
                    enum reason reason, uint64_t count)
{
    const struct engine_options *options = &attachment->engine->options;
    struct audit_event event = event_make(attachment->consumer->policy, layer, verdict, reason);

    event.count = count;
    event.is_sum = options->has_budgets;
    if (!event.is_sum) {
        event.cause.verdict = verdict == VERDICT_ALLOW ? VERDICT_ALLOW : VERDICT_ERROR;
        event.cause.reason = REASON_EVENTS_LOST;
    }
    if (count > 0 && (verdict != VERDICT_ALLOW || options->report_allowed))
        attachment_report(attachment, event);
}

static bool collect_losses(struct attachment *attachment)
{
    const struct counters before = attachment->counted;
    struct counters now;

    if (counters_read(engine_maps(attachment->engine), attachment->cgroup.id, &now) < 0)
        return false;
    attachment->counted = now;
    unreported_add(attachment, LAYER_CONNECT, VERDICT_ALLOW, REASON_EVENTS_LOST,
                   now.allowed_lost - before.allowed_lost);
    unreported_add(attachment, LAYER_CONNECT, VERDICT_ERROR, REASON_EVENTS_LOST,
                   now.others_lost - before.others_lost);
    return now.others_lost != before.others_lost;
}

bool unreported_collect(struct attachment *attachment, const enum reason reasons[OUTCOME_COUNT])
{
    struct engine *engine = attachment->engine;
    bool has_refusals = false;
    struct sums sums;

    if (!engine->options.has_budgets)
        return collect_losses(attachment);

    const int status =
        budgets_take_sums(engine_maps(engine), attachment->cgroup.id, &attachment->summed, &sums);
    if (status < 0)
        failure_report(engine, attachment, status, "take the sums of its events");
    for (enum outcome outcome = 0; status > 0 && outcome < OUTCOME_COUNT; outcome++) {
        unreported_add(attachment, LAYER_CONNECT, VERDICT_DENY, reasons[outcome],
                       sums.refused[outcome]);
        unreported_add(attachment, LAYER_CONNECT,
                       outcome == OUTCOME_ALLOWED ? VERDICT_ALLOW : VERDICT_AUDIT, reasons[outcome],
                       sums.passed[outcome]);
        has_refusals |= sums.refused[outcome] > 0;
    }
    return has_refusals;
}
