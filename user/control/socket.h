/*
 * Control sockets: INSTANCE.sock in a folder of folders.h, for root, and for the owner of a run.
 *
 * A client sends one line, a JSON object with `version` and `command`. It gets lines with an
 * `item` or a `warning`, and last one with `done`, or with `error` and `code`, a positive errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "control/folders.h"

#define DAEMON_INSTANCE "daemon"
#define CARD_SUFFIX     ".json" /* see runs.h */

enum {
    CONTROL_VERSION = 1
};

/* Replaces a socket that was left behind, so the caller must be the only such instance. */
int control_listen(const char *instance, uid_t owner, struct error *error);
int control_connect(const char *instance, struct error *error);

/* Is it alive, if perhaps stopped, and may the caller use it? */
bool control_is_served(const struct control_folder *folder, const char *instance);

/* Its socket and its card, from the folder that this process uses. */
void control_remove(const char *instance);
