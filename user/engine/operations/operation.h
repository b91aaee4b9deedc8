/*
 * Work of the engine that has to wait: a list of steps, between which the loop runs. A step starts
 * what it must wait for and names the next step. Anything may have changed by then, so an operation
 * holds a cgroup's id, and never a pointer to its attachment.
 */
#pragma once

#include "engine/connections/revoke.h"
#include "engine/model/completion.h"
#include "engine/workers/gateways.h"

struct operation;

typedef void operation_step(struct operation *operation);
typedef bool operation_condition(const struct operation *operation);

/* It comes first in a block from operation_new, whose rest belongs to its kind. */
struct operation {
    TAILQ_ENTRY(operation) link;
    struct engine *engine;
    struct completion done;
    int status; /* the first failure */
    struct error error;

    /* The next step runs when no request is pending, and the condition holds or the time is up. */
    operation_step *next; /* with none, the operation is over then */
    struct worker_request resolver;
    struct gateway_requests gateways;
    operation_condition *condition;
    struct event *timer;

    struct sweep sweep;
    operation_step *after_sweep;
};

int operations_open(struct engine *engine);

/* Drops those that are not over, and calls nobody. The kernel is left as after a crash. */
void operations_close(struct engine *engine);

/* The completions with this context will not be called. Their operations go on. */
void operations_disown(struct engine *engine, const void *context);

/* Its first step runs from the loop. Returns NULL, with the error set, if memory is short. */
void *operation_new(struct engine *engine, size_t size, operation_step *first,
                    struct completion done, struct error *error);

/* If `status` is the operation's first failure, it ends with that. Its steps go on all the same. */
void operation_fail(struct operation *operation, int status, const struct error *error);

/* Did the resolver answer the last request? If not, that is the operation's failure. */
bool operation_check_reply(struct operation *operation);

/* Each waits for one thing, and then goes on with `next`, which may be NULL. */
void operation_commit(struct operation *operation, bool with_gateway, operation_step *next);
void operation_flush(struct operation *operation, enum flush_kind kind, bool with_gateway,
                     operation_step *next);
void operation_sleep(struct operation *operation, uint64_t nanoseconds, operation_step *next);

/* Whatever makes the condition true must call engine_wake. A timeout of 0 is none. */
void operation_await(struct operation *operation, operation_condition *condition,
                     uint64_t timeout_ns, operation_step *next);

/* Checks the open connections of each attachment that was given the operation's `sweep`. */
void operation_sweep(struct operation *operation, operation_step *next);

/* Has executables examined under the present policies and records, and waits a bounded time. */
void operation_review_binaries(struct operation *operation, operation_step *next);

/* A file may hang. Its process then stays pending, and nobody else waits for it any longer. */
#define EXAMINATION_TIMEOUT_NS (5 * NS_PER_SECOND)
