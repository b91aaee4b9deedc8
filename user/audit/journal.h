/* Where an engine's events go: folded, then to the log, to memory, and to whoever listens. */
#pragma once

#include "audit/fold.h"
#include "audit/log.h"
#include "audit/recent.h"

struct journal {
    struct fold fold;
    struct audit_log log;
    struct recent_lines recent;
    /* It hears of each denial of an attachment, before any folding. May be NULL. */
    event_sink *on_denial;
    void *denial_context;
    /* Both may be NULL, and both get `context`. */
    event_sink *on_event; /* hears of traffic, and not of grants */
    void (*on_line)(void *context, const char *line);
    void *context;
};

#define JOURNAL_NONE ((struct journal){.log = {.fd = -1}})

int journal_start(struct journal *journal, struct event_base *loop);
void journal_release(struct journal *journal);

/* Its context is the journal. */
event_sink journal_add;

/* The recent lines, from 0 for the oldest, and then NULL. */
const char *journal_recent(const struct journal *journal, size_t index);
