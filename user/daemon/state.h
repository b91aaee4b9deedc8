/* The daemon's state, for the files that share its work. */
#pragma once

#include "control/commands.h"
#include "daemon/metrics.h"
#include "daemon/options.h"
#include "daemon/store.h"

/* It begins zeroed. */
struct selectors {
    json_t *in_force;
    json_t *checked;     /* the last selection that the host could keep */
    struct event *watch; /* on the parents that have a guard */
    json_t *parents;     /* their paths, by watch descriptor */
    uint64_t round;      /* how often the helper was started to judge their children */
};

struct daemon {
    struct daemon_options options;
    int lock;
    struct store store;
    struct consumer_list consumers;
    bool has_baseline_link;
    bool consumers_are_stored;
    struct bytes upstream_roots;
    struct account self;
    struct event_base *loop;
    struct journal journal;
    struct engine *engine;
    struct event *renewal; /* of the CAs */
    struct control_commands commands;
    struct metrics metrics;
    struct selectors selectors;
};
