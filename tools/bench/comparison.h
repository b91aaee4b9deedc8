/* peergate beside its peers. They take turns, so that a change in the load falls on all of them. */
#pragma once

#include "bench.h"

enum {
    CANDIDATES_MAX = 5
};

struct candidate {
    const char *name;
    struct child client; /* answers each line with one figure, which is 0 if anything failed */
    double target;       /* for the first candidate's figure, as a multiple of this one's; or 0 */
};

struct comparison {
    const char *title;
    const char *unit;
    size_t rounds;
    bool less_is_better;
    bool is_charted;
    struct candidate candidates[CANDIDATES_MAX];
};

/* Runs it, ends the clients, and reports. */
void comparison_run(const struct comparison *comparison);

/* chart.c. The strings of a comparison must last until the chart is drawn. */
void chart_add(const struct comparison *comparison, const double medians[CANDIDATES_MAX]);
void chart_draw(const char *path);
