/* The layouts of the maps that keep an attachment from crowding others out of the rings. */
#pragma once

#include "bpf/layout.h"

enum {
    OUTCOME_SLOTS = 32
};

_Static_assert((int)OUTCOME_COUNT <= OUTCOME_SLOTS, "each outcome has a slot");

/* The events that were counted in place of being sent. reported_sums has those that were logged. */
struct sums {
    __u64 refused[OUTCOME_SLOTS];
    __u64 passed[OUTCOME_SLOTS];
};

/* budgets. Each time is when that budget will be whole again. With no element, there is none. */
struct budget {
    __u64 allowed_ns;
    __u64 others_ns;
    __u64 notices_ns;
    struct sums sums;
};

LAYOUT_SIZE(sums, 512);
LAYOUT_SIZE(budget, 536);
