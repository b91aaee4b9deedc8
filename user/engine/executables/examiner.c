#include "engine/executables/examiner.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "datapath/lineage.h"
#include "engine/identity/verdict.h"
#include "engine/state/failures.h"
#include "util/set.h"

enum {
    /* Each attachment has threads of its own, so a huge or hanging file delays no other. */
    THREADS_PER_ATTACHMENT = 4,
    THREAD_STACK_SIZE = 512 * 1024,
};

struct examiner_job {
    struct table_node node;
    TAILQ_ENTRY(examiner_job) link;
    struct scoped_key key;
    uint64_t binaries_hash;
    uint64_t writes; /* the examiner's count at its start */
    int done;        /* its thread sends the job's address here; -1 while it waits */
    struct examination examination;
};

struct examiner {
    struct table jobs;
    TAILQ_HEAD(, examiner_job) waiting;
    TAILQ_HEAD(job_list, examiner_job)
    recording; /* examined, and their records are being written */
    int done[2];
    struct event *event;
    int inotify;
    struct event *inotify_event;
    uint64_t writes;
    void (*on_verdicts)(struct engine *engine);
};

static void job_free(struct examiner_job *job)
{
    examination_release(&job->examination);
    release_fd(&job->done);
    free(job);
}

static void *work(void *context)
{
    struct examiner_job *job = context;
    AUTO_CLOSE int done = take_fd(&job->done);

    examine(&job->examination);
    if (send(done, &context, sizeof(context), MSG_NOSIGNAL) < 0)
        job_free(job);
    return NULL;
}

static int start_thread(struct examiner_job *job)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_attr_setsigmask_np(&attributes, &all);

    const int code = pthread_create(&thread, &attributes, work, job);
    pthread_attr_destroy(&attributes);
    return -code;
}

static int start(struct examiner_job *job, const struct attachment *attachment)
{
    const struct engine *engine = attachment->engine;
    const struct policy *policy = attachment->consumer->policy;
    struct examination *examination = &job->examination;

    if (policy->binary_count == 0 ||
        !executables_get(engine_maps(engine), &job->key, &examination->executable))
        return -ENOENT;
    for (size_t i = 0; i < policy->binary_count; i++)
        if (string_list_add(&examination->patterns, "%s", policy->binaries[i].pattern) < 0)
            return -ENOMEM;

    job->binaries_hash = policy->binaries_hash;
    job->writes = engine->binaries.examiner->writes;
    examination->inotify = fcntl(engine->binaries.examiner->inotify, F_DUPFD_CLOEXEC, 0);
    job->done = fcntl(engine->binaries.examiner->done[1], F_DUPFD_CLOEXEC, 0);
    examination->matches = calloc(policy->binary_count, sizeof(*examination->matches));
    examination->choosers = attachment->choosers;
    examination->describer = describer_make(engine->binaries.tracker);
    examination->cgroup = (struct cgroup){.fd = fcntl(attachment->cgroup.fd, F_DUPFD_CLOEXEC, 0),
                                          .id = attachment->cgroup.id,
                                          .path = strdup(attachment->cgroup.path)};
    if (job->done < 0 || !examination->matches || !examination->cgroup.path)
        return -ENOMEM;
    return start_thread(job);
}

/* One that cannot start is dropped. The hooks ask again when they need it. */
static void start_waiting(struct engine *engine)
{
    struct examiner *examiner = engine->binaries.examiner;

    for (struct examiner_job *job = TAILQ_FIRST(&examiner->waiting), *next; job; job = next) {
        struct attachment *attachment = engine_find(engine, job->key.cgroup_id);

        next = TAILQ_NEXT(job, link);
        if (attachment && attachment->examinations == THREADS_PER_ATTACHMENT)
            continue;
        TAILQ_REMOVE(&examiner->waiting, job, link);
        if (attachment && start(job, attachment) == 0) {
            attachment->examinations++;
        } else {
            table_remove(&examiner->jobs, &job->node);
            job_free(job);
        }
    }
}

void examiner_ask(struct attachment *attachment, uint64_t executable, bool again)
{
    struct engine *engine = attachment->engine;
    struct examiner *examiner = engine->binaries.examiner;
    const struct scoped_key key = {attachment->cgroup.id, executable};
    struct executable known;

    if (table_find(&examiner->jobs, &key, sizeof(key)) ||
        !executables_get(engine_maps(engine), &key, &known) ||
        (!again && known.verdict.binaries_hash == attachment->consumer->policy->binaries_hash))
        return;

    struct examiner_job *job = malloc(sizeof(*job));
    if (!job)
        return;
    *job = (struct examiner_job){
        .key = key,
        .done = -1,
        .examination = {.cgroup = CGROUP_NONE, .describer = {-1, -1, -1}, .inotify = -1}};
    if (table_insert(&examiner->jobs, &job->node, &job->key, sizeof(job->key)) < 0) {
        free(job);
        return;
    }
    TAILQ_INSERT_TAIL(&examiner->waiting, job, link);
    if (attachment->examinations < THREADS_PER_ATTACHMENT)
        start_waiting(engine);
}

/* If it cannot be written, the old one stays, and must not let the executable through. */
static void write_verdict(struct attachment *attachment, const struct scoped_key *key,
                          struct executable executable, struct executable_verdict verdict)
{
    struct engine *engine = attachment->engine;
    const struct executable_verdict old = executable.verdict;

    executable.verdict = verdict;

    const int status = executables_update(engine_maps(engine), key, &executable);
    failure_report(engine, attachment, status, "give the verdict on an executable to the kernel");
    if (status < 0 && old.binaries_hash == attachment->consumer->policy->binaries_hash &&
        (old.own & ~verdict.own || old.inherited & ~verdict.inherited)) {
        engine->binaries.has_reviewed = false; /* so the reload that unblocks it tries again */
        attachment_block(attachment);
    }
}

/* Takes the job. */
static void conclude(struct engine *engine, struct examiner_job *job)
{
    struct examiner *examiner = engine->binaries.examiner;
    struct attachment *attachment = engine_find(engine, job->key.cgroup_id);
    const bool is_current = attachment &&
                            job->binaries_hash == attachment->consumer->policy->binaries_hash &&
                            (job->examination.watch <= 0 || job->writes == examiner->writes);
    struct executable_verdict verdict = {0};

    if (is_current)
        verdict = verdict_on(&job->examination, attachment->consumer->policy,
                             attachment->config.began, &engine->binaries.records);
    if (is_current && verdict.binaries_hash == 0) {
        TAILQ_INSERT_TAIL(&examiner->recording, job, link);
        return;
    }

    table_remove(&examiner->jobs, &job->node);
    if (attachment) /* it may have been attached anew */
        attachment->examinations -= attachment->examinations > 0;
    if (is_current)
        write_verdict(attachment, &job->key, job->examination.executable, verdict);
    else if (attachment)
        examiner_ask(attachment, job->key.id, true);
    job_free(job);
}

static void go_on(struct engine *engine)
{
    examiner_write_records(engine);
    if (engine->binaries.examiner) {
        start_waiting(engine);
        engine->binaries.examiner->on_verdicts(engine);
    }
    engine_wake(engine);
}

static void on_recorded(int fd, short what, void *context)
{
    struct engine *engine = context;
    struct examiner *examiner = engine->binaries.examiner;
    struct records *records = &engine->binaries.records;
    struct job_list jobs = TAILQ_HEAD_INITIALIZER(jobs);

    (void)fd, (void)what;
    loop_cancel(&engine->binaries.recorded);
    records->is_failing = records_end_write(records) < 0;
    if (examiner)
        TAILQ_CONCAT(&jobs, &examiner->recording, link);
    for (struct examiner_job *job = TAILQ_FIRST(&jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        conclude(engine, job);
    }
    records->is_failing = false;
    go_on(engine);
}

void examiner_write_records(struct engine *engine)
{
    if (!engine->binaries.records.queued || engine->binaries.recorded)
        return;

    /* The event comes first, since a write that nobody ends would hold up all later ones. */
    engine->binaries.recorded = event_new(engine->loop, -1, 0, on_recorded, engine);
    if (!engine->binaries.recorded)
        return;

    const int done = records_begin_write(&engine->binaries.records);
    event_assign(engine->binaries.recorded, engine->loop, done, EV_READ, on_recorded, engine);
    if (done < 0 || event_add(engine->binaries.recorded, NULL) < 0)
        event_active(engine->binaries.recorded, EV_READ, 0);
}

static struct examiner_job *next_done(const struct examiner *examiner)
{
    void *job = NULL;

    return recv(examiner->done[0], &job, sizeof(job), MSG_DONTWAIT) > 0 ? job : NULL;
}

static void on_done(int fd, short what, void *context)
{
    struct engine *engine = context;

    (void)fd, (void)what;
    for (struct examiner_job *job; (job = next_done(engine->binaries.examiner));)
        conclude(engine, job);
    go_on(engine);
}

struct invalidation {
    struct engine *engine;
    const struct set *watches; /* of the files that were written to; -1 stands for any */
};

static bool invalidate(const struct scoped_key *key, const struct executable *executable,
                       void *context)
{
    const struct invalidation *invalidation = context;
    struct attachment *attachment = engine_find(invalidation->engine, key->cgroup_id);
    const int watch = executable->verdict.watch;

    if (attachment && watch > 0 &&
        (set_has(invalidation->watches, &watch, sizeof(watch)) ||
         set_has(invalidation->watches, &(int){-1}, sizeof(int))))
        write_verdict(attachment, key, *executable, (struct executable_verdict){0});
    return true;
}

static void on_writes(int fd, short what, void *context)
{
    CLEANUP(set_release) struct set written = {0};
    struct engine *engine = context;
    struct inotify_event change; /* one about a file has no name */

    (void)what;
    while (read(fd, &change, sizeof(change)) == sizeof(change))
        if (change.mask & (IN_CLOSE_WRITE | IN_Q_OVERFLOW))
            set_add(&written, &change.wd, sizeof(change.wd));
    if (written.table.count > 0) {
        engine->binaries.examiner->writes++;
        executables_visit(engine_maps(engine), invalidate,
                          &(struct invalidation){engine, &written});
    }
}

bool examiner_is_idle(const struct engine *engine)
{
    return !engine->binaries.examiner || engine->binaries.examiner->jobs.count == 0;
}

int examiner_open(struct engine *engine, void (*on_verdicts)(struct engine *engine))
{
    struct examiner *examiner = engine->binaries.examiner = malloc(sizeof(*examiner));

    if (!examiner)
        return -ENOMEM;
    *examiner = (struct examiner){.done = {-1, -1}, .on_verdicts = on_verdicts};
    TAILQ_INIT(&examiner->waiting);
    TAILQ_INIT(&examiner->recording);
    examiner->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (examiner->inotify < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, examiner->done) < 0)
        return last_error();
    examiner->event = loop_on_readable(engine->loop, examiner->done[0], on_done, engine);
    examiner->inotify_event = loop_on_readable(engine->loop, examiner->inotify, on_writes, engine);
    return examiner->event && examiner->inotify_event ? 0 : -ENOMEM;
}

void examiner_close(struct engine *engine)
{
    AUTO_FREE struct examiner *examiner = take_pointer(&engine->binaries.examiner);

    if (!examiner)
        return;
    loop_cancel(&examiner->event);
    loop_cancel(&examiner->inotify_event);
    release_fd(&examiner->inotify);
    shutdown(examiner->done[0], SHUT_RD);
    for (struct examiner_job *job; (job = next_done(examiner));)
        job_free(job);
    TAILQ_CONCAT(&examiner->waiting, &examiner->recording, link);
    for (struct examiner_job *job = TAILQ_FIRST(&examiner->waiting), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job_free(job);
    }
    table_release(&examiner->jobs);
    release_fd(&examiner->done[0]);
    release_fd(&examiner->done[1]);
}
