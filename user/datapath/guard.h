/*
 * Holds back what a selector names until it is attached. These programs need no daemon and no pins,
 * and last as long as their cgroup.
 */
#pragma once

#include "datapath/cgroup.h"

enum guard_kind {
    GUARD_WHOLE,    /* nothing in the cgroup can send */
    GUARD_CHILDREN, /* no child that is made from now on can, until it is judged */
};

/* Neither minds if that is so already. */
int guard_put(const struct cgroup *cgroup, enum guard_kind kind, struct error *error);
int guard_remove(const struct cgroup *cgroup, enum guard_kind kind, struct error *error);

bool guard_is_on(const struct cgroup *cgroup, enum guard_kind kind);

/* Are the hooks of a daemon or a run on this very cgroup? */
bool guard_finds_hooks(const struct cgroup *cgroup);

int guard_let_pass(const struct cgroup *parent, const struct cgroup *child);

/*
 * Lets each child pass for which `judge` returns true, and forgets those that are gone. With
 * `only_new`, it is asked only about those that are held back.
 */
int guard_judge(const struct cgroup *parent, bool only_new,
                bool (*judge)(const struct cgroup *child, void *context), void *context,
                struct error *error);
