/* How a worker that outlives its engine waits for the next one. */
#pragma once

#include "workers/runtime/reporter.h"

/* Set the first four, and leave the rest zero. */
struct succession {
    struct event_base *loop;
    struct reporter *reporter;
    event_callback_fn on_message;
    void *context;

    struct event *messages; /* from the present engine, or NULL */
    struct event *successors;
    struct event *patience; /* while there is no engine. It breaks the loop */
    bool is_let_go;         /* the present engine reads no more reports */
};

/* Takes the socket of MSG_SUCCESSORS. From now on the worker does not die with its parent. */
int succession_listen(struct succession *succession, int listener);

/* The engine's channel has closed. Returns false if no other can come. */
bool succession_await(struct succession *succession);

/* Would all that it has reported be read, if it ended now? */
bool succession_is_heard(const struct succession *succession);

void succession_release(struct succession *succession);
