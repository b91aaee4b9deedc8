/* Which consumer a container gets. No I/O. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "util/error.h"

struct candidate {
    const json_t *record;   /* see records.h */
    const char *annotation; /* or NULL */
    const char *fallback;   /* the `--consumer` of the hook or the wrapper, or NULL */
};

struct consumer_choice {
    const char *consumer; /* NULL if it is left alone. It points into the arguments */
    bool is_selected;     /* by a selector or as the daemon's default, and so until a reload */
};

/*
 * The annotation and all selectors that match must agree, and only without them does a default
 * apply. What the image carries can confine a container, but not lead it away from a default.
 */
int choice_make(const json_t *selection, const struct candidate *candidate,
                struct consumer_choice *choice, struct error *error);
