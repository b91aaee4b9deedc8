/*
 * Stands in for the command towards whoever started us. The command stays in our process group,
 * so the terminal signals it directly. We pass on what is sent to us alone, stop when it stops,
 * and end as it ended.
 */
#pragma once

#include <signal.h>

#include "run/launch/descendants.h"
#include "util/loop.h"

struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

/* Holds back all signals from here on, so that none ends us before we have cleaned up. */
void follow_hold_signals(struct signal_state *before);
void follow_restore_signals(const struct signal_state *before);

/* Runs the loop until the command has ended, and gives its wait status. */
int follow_command(struct event_base *loop, const struct workload *workload, int *wait_status,
                   struct error *error);

/* For a command that is not our child, and that this signal has stopped. */
void follow_stop(pid_t command, int number);

/* Dies of the signal that ended the command, or returns its exit status. */
int follow_end(int wait_status);
