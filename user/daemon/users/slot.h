/* A user's quota. Each run holds one slot, a locked file that names the run's cgroup. */
#pragma once

#include "datapath/cgroup.h"

enum {
    SLOTS_PER_USER = 32
};

struct slot {
    int record;
    uid_t user;
    uint32_t number;
    struct cgroup cgroup;
};

#define SLOT_NONE ((struct slot){.record = -1, .cgroup = {.fd = -1}})

/* Also clears up after a holder that was killed, once its workload has ended. */
int slot_claim(uid_t user, struct slot *slot, struct error *error);

/* It is root's, so the user can neither move a process in nor make one below. They may kill it. */
int slot_make_cgroup(struct slot *slot, const char *parent, struct error *error);

/* Kills its processes. If that fails, it stays enforced, and keeps the slot. */
void slot_remove_cgroup(struct slot *slot);

void slot_release(struct slot *slot);
