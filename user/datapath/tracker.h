/* The programs of bpf/tracker.bpf.c, which are loaded only once a policy has binaries. */
#pragma once

#include "bpf/lineage_layout.h"
#include "datapath/datapath.h"

struct process_tracker;

/* Loads it on the datapath's maps. It sees nothing before tracker_start. */
int tracker_open(const struct datapath *datapath, const struct datapath_sizes *sizes,
                 struct process_tracker **tracker, struct error *error);

/* For `peergate serve`: it is started, ends with us, and writes no address of the kernel's. */
int tracker_open_for_user(const struct datapath *datapath, const struct datapath_sizes *sizes,
                          struct process_tracker **tracker, struct error *error);

/* A started one goes on without us, for as long as its pins last. */
void tracker_close(struct process_tracker *tracker);

/* Takes the place of the one that is pinned under `instance`, with no gap. */
int tracker_start(struct process_tracker *tracker, const char *instance, struct error *error);
int tracker_stop(const struct datapath *datapath, const char *instance);

/* The attachments whose processes it follows. */
int tracker_watch(struct process_tracker *tracker, uint64_t cgroup_id,
                  const struct watch_state *watch);
int tracker_prune_watches(const struct process_tracker *tracker,
                          bool (*keep)(uint64_t cgroup_id, void *context), void *context);

/* Gives a record to each process of a watched attachment that has none. */
int tracker_scan_processes(const struct process_tracker *tracker);

/* Asks the kernel about a descriptor. It may outlive the tracker, on any thread. */
struct describer {
    int program;
    int answers;
    int remote; /* in place of those, if it is not -1 */
};

struct describer describer_make(const struct process_tracker *tracker);
void describer_release(struct describer *describer);
int describer_ask(const struct describer *describer, int fd, struct description *description);
