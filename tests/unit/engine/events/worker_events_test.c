#include "engine/events/worker_events.h"

#include "unit/support/fixtures.h"

static void add_count(void *total, const struct audit_event *event)
{
    cr_expect_eq(event->count, 3);
    *(uint64_t *)total += event->count;
}

Test(worker_events, a_count_of_lost_reports_that_cannot_be_true_is_dropped)
{
    const uint64_t counts[] = {0, UINT64_MAX, 3};
    AUTO_POLICY policy = policy_of("");
    uint64_t total = 0;
    struct engine engine = {.options = {.sink = add_count, .sink_context = &total}};
    struct attachment attachment = {.engine = &engine,
                                    .cgroup.path = (char[]){"/sys/fs/cgroup/a"},
                                    .consumer = &(struct consumer){.policy = policy}};

    table_insert(&engine.attachments, &attachment.node, &attachment.cgroup.id, sizeof(uint64_t));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        worker_events_take(&engine, WORKER_RESOLVER,
                           &(struct worker_report){.kind = REPORT_LOST, .lost.count = counts[i]});
    cr_expect_eq(total, 3);
    table_release(&engine.attachments);
}
