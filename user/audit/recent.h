/* The latest lines. Those of an attachment that has more than its share go first. */
#pragma once

#include "util/table.h"

enum {
    RECENT_LINES = 1000,
    RECENT_SHARE = 100,
};

/* A zeroed one is empty. */
struct recent_lines {
    struct recent_line {
        char *text;
        struct holder *holder;
    } items[RECENT_LINES]; /* the oldest first */
    size_t count;
    struct table holders; /* by attachment */
};

/* Takes the text. */
void recent_add(struct recent_lines *recent, uint64_t cgroup_id, char *text);
void recent_release(struct recent_lines *recent);
