#include "engine/executables/binaries.h"

#include "datapath/rings.h"
#include "engine/executables/examiner.h"
#include "engine/executables/lineages.h"
#include "engine/state/failures.h"

#define PROCESS_SCAN_PAUSE_NS (50 * NS_PER_MS)

enum {
    NOTICES_PER_TURN = 4096,
    OBSERVATIONS_PER_PRUNING = EXECUTABLE_QUOTA / 8,
};

static void scan_processes(struct engine *engine)
{
    loop_cancel(&engine->binaries.process_scan);
    engine->binaries.last_process_scan = clock_now();
    failure_report(engine, NULL, tracker_scan_processes(engine->binaries.tracker),
                   "identify the running processes");
}

static void on_process_scan(int fd, short what, void *context)
{
    (void)fd, (void)what;
    binaries_prune(context); /* a full quota is one cause of unknown processes */
    scan_processes(context);
    lineages_release_queries(context);
}

static void scan_processes_soon(struct engine *engine)
{
    const bool is_due = clock_now() > engine->binaries.last_process_scan + PROCESS_SCAN_PAUSE_NS;

    if (!engine->binaries.process_scan)
        engine->binaries.process_scan =
            loop_after(engine->loop, is_due ? 0 : PROCESS_SCAN_PAUSE_NS, on_process_scan, engine);
}

static void on_notice(void *context, const struct notice *notice)
{
    struct engine *engine = context;
    struct attachment *attachment = engine_find(engine, notice->about.cgroup_id);

    if (attachment && notice->kind == NOTICE_EXECUTABLE) {
        examiner_ask(attachment, notice->about.id, false);
        engine->binaries.observations++;
    } else if (attachment && notice->kind == NOTICE_UNKNOWN_PROCESS) {
        scan_processes_soon(engine);
    }
}

static void on_notices(int fd, short what, void *context)
{
    struct engine *engine = context;

    (void)fd, (void)what;
    ring_read(engine->binaries.notices, NOTICES_PER_TURN);
    lineages_release_queries(engine);
    if (engine->binaries.observations >= OBSERVATIONS_PER_PRUNING)
        binaries_prune(engine);
}

static int open_notices(struct engine *engine)
{
    const int status =
        ring_open_notices(engine_maps(engine), on_notice, engine, &engine->binaries.notices);

    if (status < 0)
        return status;
    engine->binaries.event =
        loop_on_readable(engine->loop, ring_fd(engine->binaries.notices), on_notices, engine);
    return engine->binaries.event ? examiner_open(engine, lineages_release_queries) : -ENOMEM;
}

void binaries_close(struct engine *engine)
{
    examiner_close(engine);
    loop_cancel(&engine->binaries.process_scan);
    loop_cancel(&engine->binaries.event);
    ring_close(take_pointer(&engine->binaries.notices));
    tracker_close(take_pointer(&engine->binaries.tracker));
}

int binaries_prepare(struct engine *engine, const struct policy *policy, struct error *error)
{
    if (policy->binary_count == 0 || engine->binaries.tracker)
        return 0;

    int status =
        tracker_open(engine->datapath, &engine->options.sizes, &engine->binaries.tracker, error);
    if (status == 0 && (status = open_notices(engine)) < 0)
        error_system(error, status, "cannot follow executables");
    if (status < 0)
        binaries_close(engine);
    return status;
}

static int write_watch(const struct attachment *attachment)
{
    const struct watch_state watch = {attachment->consumer->policy->binaries_hash,
                                      attachment->executables};

    return tracker_watch(attachment->engine->binaries.tracker, attachment->cgroup.id, &watch);
}

static bool is_watched(uint64_t cgroup_id, void *engine)
{
    const struct attachment *attachment = engine_find(engine, cgroup_id);

    return attachment && attachment->consumer->policy->binaries_hash != 0;
}

/* All watches come first, since the new tracker takes over from the old one at once. */
static int track(struct engine *engine, struct error *error)
{
    size_t count = 0;
    int status = 0;

    for (const struct attachment *at = NULL; status == 0 && (at = engine_next(engine, at));) {
        if (at->consumer->policy->binaries_hash != 0) {
            status = write_watch(at);
            count++;
        }
    }
    if (status == 0)
        status = tracker_prune_watches(engine->binaries.tracker, is_watched, engine);
    if (status == 0 && count == 0)
        status = tracker_stop(engine->datapath, engine->options.instance);
    if (status < 0)
        return error_system(error, status, "cannot follow executables");

    if (count > 0 && !engine->binaries.is_tracking)
        status = tracker_start(engine->binaries.tracker, engine->options.instance, error);
    engine->binaries.is_tracking = count > 0 && status == 0;
    return status;
}

int binaries_watch(struct attachment *attachment, struct error *error)
{
    struct engine *engine = attachment->engine;

    if (attachment->consumer->policy->binaries_hash == 0)
        return 0;

    const int status =
        engine->binaries.is_tracking ? write_watch(attachment) : track(engine, error);
    if (status < 0 && engine->binaries.is_tracking)
        return error_system(error, status, "cannot follow executables");
    return status;
}

void binaries_catch_up(struct engine *engine)
{
    scan_processes(engine);
    on_notices(-1, EV_READ, engine);
}

/* If tracking fails here, new processes are unknown and so refused, and each scan tries again. */
static int prune(struct engine *engine, enum review review, struct error *error)
{
    engine->binaries.observations = 0;
    lineages_prune(engine, review);
    if (engine->binaries.tracker)
        return track(engine, error);

    const int status = tracker_stop(engine->datapath, engine->options.instance);
    return status < 0 ? error_system(error, status, "cannot stop following executables") : 0;
}

void binaries_prune(struct engine *engine)
{
    struct error error;

    if (engine->binaries.is_tracking || engine->binaries.process_scan)
        failure_report(engine, NULL, prune(engine, REVIEW_NONE, &error), "follow executables");
}

int binaries_review(struct engine *engine, struct error *error)
{
    struct records *records = &engine->binaries.records;

    if (!records->consumers) {
        records_release(records);
        records_open(records, engine->options.records_directory);
    }

    /* What an earlier engine accepted may have been written to since, or its record lost. */
    const int status =
        prune(engine, engine->binaries.has_reviewed ? REVIEW_UNACCEPTED : REVIEW_ALL, error);
    engine->binaries.has_reviewed = true;
    if (engine->binaries.is_tracking)
        binaries_catch_up(engine);
    return status;
}
