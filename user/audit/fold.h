/*
 * Passes a cause's first event on at once, and its repeats once a second, as a count. Each
 * attachment is folded by itself. Beyond its budget, all events of one reason are repeats.
 */
#pragma once

#include "audit/tally.h"
#include "util/loop.h"

typedef void event_sink(void *context, const struct audit_event *event);

struct fold {
    struct table sources; /* by attachment */
    bool has_budgets;
    struct event *timer;
    event_sink *sink;
    void *context;
};

int fold_init(struct fold *fold, struct event_base *loop, event_sink *sink, void *context);
void fold_release(struct fold *fold);

void fold_add(struct fold *fold, const struct audit_event *event);

/* Passes on what is held back. Call it before freeing a policy that events came from. */
void fold_flush(struct fold *fold);
