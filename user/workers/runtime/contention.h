/* Tells whether several attachments want a worker, which then serves each in short turns. */
#pragma once

#include <stdbool.h>

#include "util/clock.h"

#define CONTENTION_NS (10 * NS_PER_SECOND) /* for so long after the last change of attachment */

/* It begins zeroed. */
struct contention {
    const void *last;
    uint64_t until;
};

/* Notes whom the worker is about to serve. Returns whether that one's turn must be short. */
static inline bool contention_note(struct contention *contention, const void *whom, uint64_t now)
{
    if (contention->last && contention->last != whom)
        contention->until = now + CONTENTION_NS;
    contention->last = whom;
    return now < contention->until;
}
