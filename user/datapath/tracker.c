#include "datapath/tracker.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>

#include "datapath/pins.h"
#include "datapath/prune.h"
#include "datapath/remote.h"
#include "net/netns.h"
#include "tracker.skel.h"

/* Exits first, so that no record is made that would not be removed. */
static const char *const tracepoints[] = {"pg_exit", "pg_exec", "pg_fork", "pg_move"};

struct process_tracker {
    struct tracker *loaded; /* one of these two is NULL */
    const int *remote;
    uint64_t watched;                 /* the one cgroup of a remote tracker */
    int links[COUNT_OF(tracepoints)]; /* those that are not pinned */
    size_t link_count;
};

static int load(const struct datapath *datapath, const struct datapath_sizes *sizes,
                bool is_for_user, struct tracker **tracker)
{
    const struct datapath_maps *maps = datapath_maps(datapath);
    struct tracker *made = tracker__open();
    int status = made ? 0 : last_error();

    if (made) {
        made->rodata->pid_namespace = namespace_inode(0, "pid");
        made->rodata->hides_roots = is_for_user;
        bpf_map__set_max_entries(made->maps.watched, sizes->attachments);
        if (bpf_map__reuse_fd(made->maps.processes, maps->processes) < 0 ||
            bpf_map__reuse_fd(made->maps.executables, maps->executables) < 0 ||
            bpf_map__reuse_fd(made->maps.budgets, maps->budgets) < 0 ||
            bpf_map__reuse_fd(made->maps.notices, maps->notices) < 0 || tracker__load(made) < 0)
            status = last_error();
    }
    *tracker = made;
    return status;
}

static int ask(const struct process_tracker *tracker, enum remote_kind kind)
{
    return remote_ask(*tracker->remote, &(struct remote_request){.kind = kind}, -1, NULL);
}

static int open_link(const struct process_tracker *tracker, size_t index, const char **tracepoint)
{
    const struct bpf_program *program =
        bpf_object__find_program_by_name(tracker->loaded->obj, tracepoints[index]);

    *tracepoint = strchr(bpf_program__section_name(program), '/') + 1;
    return bpf_raw_tracepoint_open(*tracepoint, bpf_program__fd(program));
}

static int hold_links(struct process_tracker *tracker)
{
    while (tracker->link_count < COUNT_OF(tracepoints)) {
        const int link = open_link(tracker, tracker->link_count, &(const char *){NULL});

        if (link < 0)
            return link;
        tracker->links[tracker->link_count++] = link;
    }
    return 0;
}

static int open_as(const struct datapath *datapath, const struct datapath_sizes *sizes,
                   bool is_for_user, struct process_tracker **tracker, struct error *error)
{
    struct process_tracker *made = calloc(1, sizeof(*made));
    int status = -ENOMEM;

    if (made) {
        made->remote = datapath_maps(datapath)->remote;
        status = made->remote ? ask(made, REMOTE_TRACK)
                              : load(datapath, sizes, is_for_user, &made->loaded);
    }
    if (status == 0 && is_for_user && made->loaded)
        status = hold_links(made);
    if (status == 0) {
        *tracker = made;
        return 0;
    }
    tracker_close(made);
    return error_system(error, status,
                        "cannot load the BPF programs for binaries, which need a kernel with "
                        "CONFIG_BPF_EVENTS (PEERGATE_DEBUG=1 shows why)");
}

int tracker_open(const struct datapath *datapath, const struct datapath_sizes *sizes,
                 struct process_tracker **tracker, struct error *error)
{
    return open_as(datapath, sizes, false, tracker, error);
}

int tracker_open_for_user(const struct datapath *datapath, const struct datapath_sizes *sizes,
                          struct process_tracker **tracker, struct error *error)
{
    return open_as(datapath, sizes, true, tracker, error);
}

void tracker_close(struct process_tracker *tracker)
{
    if (!tracker)
        return;
    while (tracker->link_count > 0)
        release_fd(&tracker->links[--tracker->link_count]);
    tracker__destroy(tracker->loaded);
    free(tracker);
}

static const char *pin_of(const char *instance, const char *program, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, PINS_PATH "/%s/" LINK_PREFIX "%s", instance, program);
    return path;
}

int tracker_start(struct process_tracker *tracker, const char *instance, struct error *error)
{
    char pending[PATH_MAX];
    char path[PATH_MAX];

    for (size_t i = 0; !tracker->remote && i < COUNT_OF(tracepoints); i++) {
        const char *tracepoint;
        AUTO_CLOSE int link = open_link(tracker, i, &tracepoint);

        unlink(pin_of(instance, "draft", pending));
        if (link < 0 || bpf_obj_pin(link, pending) < 0 ||
            rename(pending, pin_of(instance, tracepoints[i], path)) < 0)
            return error_system(error, link < 0 ? link : last_error(), "cannot follow %s",
                                tracepoint);
    }
    return 0;
}

int tracker_stop(const struct datapath *datapath, const char *instance)
{
    char path[PATH_MAX];

    for (size_t i = COUNT_OF(tracepoints); !datapath_maps(datapath)->remote && i-- > 0;)
        if (unlink(pin_of(instance, tracepoints[i], path)) < 0 && errno != ENOENT)
            return last_error();
    return 0;
}

int tracker_watch(struct process_tracker *tracker, uint64_t cgroup_id,
                  const struct watch_state *watch)
{
    const struct remote_request request = {.kind = REMOTE_WATCH, .watch = *watch};

    tracker->watched = cgroup_id;
    if (tracker->remote)
        return remote_ask(*tracker->remote, &request, -1, NULL);
    return bpf_map_update_elem(bpf_map__fd(tracker->loaded->maps.watched), &cgroup_id, watch,
                               BPF_ANY);
}

int tracker_prune_watches(const struct process_tracker *tracker,
                          bool (*keep)(uint64_t cgroup_id, void *context), void *context)
{
    if (tracker->remote)
        return keep(tracker->watched, context) ? 0 : ask(tracker, REMOTE_UNWATCH);
    return map_prune_cgroups(bpf_map__fd(tracker->loaded->maps.watched), keep, context);
}

int tracker_scan_processes(const struct process_tracker *tracker)
{
    if (tracker->remote)
        return ask(tracker, REMOTE_SCAN);

    AUTO_CLOSE int link = bpf_link_create(bpf_program__fd(tracker->loaded->progs.pg_process_scan),
                                          0, BPF_TRACE_ITER, NULL);
    AUTO_CLOSE int walk = link < 0 ? link : bpf_iter_create(link);

    /* The program writes nothing, so one read visits every task unless the kernel asks for more. */
    while (walk >= 0 && read(walk, &(char){0}, 1) < 0)
        if (errno != EAGAIN && errno != EINTR)
            return last_error();
    return walk < 0 ? walk : 0;
}

struct describer describer_make(const struct process_tracker *tracker)
{
    if (tracker->remote)
        return (struct describer){-1, -1, fcntl(*tracker->remote, F_DUPFD_CLOEXEC, 0)};
    return (struct describer){
        .remote = -1,
        .program = fcntl(bpf_program__fd(tracker->loaded->progs.pg_describe), F_DUPFD_CLOEXEC, 0),
        .answers = fcntl(bpf_map__fd(tracker->loaded->maps.descriptions), F_DUPFD_CLOEXEC, 0),
    };
}

void describer_release(struct describer *describer)
{
    release_fd(&describer->program);
    release_fd(&describer->answers);
    release_fd(&describer->remote);
}

static int describe_remotely(int remote, int fd, struct description *description)
{
    struct remote_reply reply;
    const int status =
        remote_ask(remote, &(struct remote_request){.kind = REMOTE_DESCRIBE}, fd, &reply);

    if (status == 0)
        *description = (struct description){.file = reply.file};
    return status;
}

int describer_ask(const struct describer *describer, int fd, struct description *description)
{
    const uint64_t key = (uint64_t)fd;
    struct bpf_test_run_opts run;

    if (fd < 0)
        return -EBADF;
    if (describer->remote >= 0)
        return describe_remotely(describer->remote, fd, description);
    memset(&run, 0, sizeof(run));
    run.sz = sizeof(run);
    run.ctx_in = &key;
    run.ctx_size_in = sizeof(key);

    const int status = bpf_prog_test_run_opts(describer->program, &run);
    return status < 0 ? status
                      : bpf_map_lookup_and_delete_elem(describer->answers, &key, description);
}
