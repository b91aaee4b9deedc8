/* Counts events by cause, up to a number of causes, in the order in which they first came. */
#pragma once

#include <sys/queue.h>

#include "audit/event.h"
#include "util/table.h"

struct tally_entry {
    struct table_node node;
    STAILQ_ENTRY(tally_entry) link;
    struct audit_event event; /* the latest, with the count of all */
};

struct tally {
    struct table by_cause;
    STAILQ_HEAD(, tally_entry) entries;
    size_t limit;
    bool tells_who; /* events of different users, cgroups or askers are counted apart */
};

void tally_init(struct tally *tally, size_t limit);
void tally_clear(struct tally *tally);

/* Returns NULL if the cause is new and there is no room for it. */
struct tally_entry *tally_add(struct tally *tally, const struct audit_event *event, bool *is_new);

bool tally_has(const struct tally *tally, const struct audit_event *event);
