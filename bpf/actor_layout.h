/* The layouts of the maps that tell an event who it is about. No verdict reads them. */
#pragma once

#include "bpf/layout.h"

enum {
    ACTOR_NAMES_SIZE = 512,
    ACTOR_NAME_LIMIT = 128, /* of one, with its NUL */
};

/*
 * actors, by the low half of `identity`: a process, for as long as it keeps its executable, user
 * and cgroup. The record outlasts it. Each name in `names` ends in a NUL, and a path's last is
 * first.
 */
struct actor {
    __u64 identity;
    __u64 attachment;
    __u32 pid;
    __u32 uid;
    __u16 used;
    __u16 cgroup_end;   /* the path of its cgroup, below the attachment's, begins at 0 */
    __u16 binary_start; /* that of its executable, below its root directory */
    __u16 binary_end;   /* both ends are 0 if the path is not known */
    char names[ACTOR_NAMES_SIZE + ACTOR_NAME_LIMIT];
};

/* askers: who sent each DNS query. */
struct query_key {
    __u64 listener_cookie;
    struct peer source;
    __u32 query_id; /* 0 over TCP, where the connection tells */
};

struct asker {
    __u64 time_ns;
    __u64 actor; /* 0 if it is not known, or if two have used the key at about the same time */
};

LAYOUT_SIZE(actor, 672);
LAYOUT_SIZE(query_key, 32);
LAYOUT_SIZE(asker, 16);
