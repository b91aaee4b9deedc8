#include "audit/journal.h"

static void on_folded(void *context, const struct audit_event *event)
{
    struct journal *journal = context;
    char *line = event_to_line(event);

    audit_log_write(&journal->log, event);
    if (journal->on_event && event->cause.layer != LAYER_GRANT)
        journal->on_event(journal->context, event);
    if (!line)
        return;
    if (journal->on_line)
        journal->on_line(journal->context, line);

    /* Allowed traffic would push out what someone comes here to see. */
    if (event->cause.verdict == VERDICT_ALLOW && event->cause.layer != LAYER_GRANT) {
        free(line);
        return;
    }

    recent_add(&journal->recent, event->cgroup_id, line);
}

int journal_start(struct journal *journal, struct event_base *loop)
{
    return fold_init(&journal->fold, loop, on_folded, journal);
}

void journal_release(struct journal *journal)
{
    fold_release(&journal->fold);
    audit_log_close(&journal->log);
    recent_release(&journal->recent);
}

void journal_add(void *context, const struct audit_event *event)
{
    struct journal *journal = context;

    if (journal->on_denial && event->cause.verdict == VERDICT_DENY && event->cgroup_id != 0 &&
        !event->is_sum)
        journal->on_denial(journal->denial_context, event);
    fold_add(&journal->fold, event);
}

const char *journal_recent(const struct journal *journal, size_t index)
{
    return index < journal->recent.count ? journal->recent.items[index].text : NULL;
}
