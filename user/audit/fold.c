#include "audit/fold.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "util/macros.h"

/* A line costs time, of which an attachment may owe this much: 1,000 at once, and 200 a second. */
#define BUDGET_NS    (5 * NS_PER_SECOND)
#define LINE_COST_NS (5 * NS_PER_MS)

enum {
    MAX_CAUSES = 4096,
    TEXT_PER_LINE = 256, /* so much of a workload's own text costs another line */
};

struct source {
    struct table_node node;
    uint64_t cgroup_id;
    uint64_t whole_at[2]; /* when each budget will be whole again: the second is for the allowed */
    struct tally repeats;
    struct tally sums;
};

static uint64_t *budget_for(struct source *source, const struct audit_event *event)
{
    return &source->whole_at[event->cause.verdict == VERDICT_ALLOW];
}

static void pass_on(const struct fold *fold, struct source *source, const struct audit_event *event)
{
    const struct cause *cause = &event->cause;
    const size_t text = strlen(cause->host) + strlen(cause->path) + strlen(cause->binary) +
                        strlen(event->who.asker) + strlen(event->who.cgroup);
    uint64_t *whole_at = budget_for(source, event);

    *whole_at = MAX(*whole_at, clock_now()) + (1 + text / TEXT_PER_LINE) * LINE_COST_NS;
    fold->sink(fold->context, event);
}

static void flush_tally(const struct fold *fold, struct source *source, struct tally *tally)
{
    const struct tally_entry *entry;

    STAILQ_FOREACH(entry, &tally->entries, link)
        if (entry->event.count > 0)
            pass_on(fold, source, &entry->event);
    tally_clear(tally);
}

static void source_free(struct fold *fold, struct source *source)
{
    table_remove(&fold->sources, &source->node);
    tally_clear(&source->repeats);
    tally_clear(&source->sums);
    free(source);
}

void fold_flush(struct fold *fold)
{
    for (struct table_node *at = table_next(&fold->sources, NULL), *next; at; at = next) {
        struct source *source = OWNER_OF(at, struct source, node);

        next = table_next(&fold->sources, at);
        flush_tally(fold, source, &source->repeats);
        flush_tally(fold, source, &source->sums);
        if (MAX(source->whole_at[0], source->whole_at[1]) < clock_now())
            source_free(fold, source);
    }
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd, (void)what;
    fold_flush(context);
}

int fold_init(struct fold *fold, struct event_base *loop, event_sink *sink, void *context)
{
    *fold = (struct fold){.sink = sink, .context = context};
    fold->timer = loop_every(loop, NS_PER_SECOND, on_timer, fold);
    return fold->timer ? 0 : -ENOMEM;
}

void fold_release(struct fold *fold)
{
    loop_cancel(&fold->timer);
    for (struct table_node *at = table_next(&fold->sources, NULL), *next; at; at = next) {
        next = table_next(&fold->sources, at);
        source_free(fold, OWNER_OF(at, struct source, node));
    }
    table_release(&fold->sources);
}

static struct source *source_of(struct fold *fold, uint64_t cgroup_id)
{
    struct table_node *node = table_find(&fold->sources, &cgroup_id, sizeof(cgroup_id));

    if (node)
        return OWNER_OF(node, struct source, node);

    struct source *source = calloc(1, sizeof(*source));
    if (!source)
        return NULL;
    source->cgroup_id = cgroup_id;
    tally_init(&source->repeats, MAX_CAUSES);
    source->repeats.tells_who = true;
    tally_init(&source->sums, MAX_CAUSES);
    if (table_insert(&fold->sources, &source->node, &source->cgroup_id, sizeof(cgroup_id)) < 0)
        free(take_pointer(&source));
    return source;
}

/* It keeps nothing that a workload can vary without end. */
static struct audit_event sum_of(const struct audit_event *event)
{
    const struct cause *cause = &event->cause;
    struct audit_event sum = *event;

    sum.cause =
        (struct cause){.layer = cause->layer, .verdict = cause->verdict, .reason = cause->reason};
    memcpy(sum.cause.consumer, cause->consumer, sizeof(cause->consumer));
    memcpy(sum.cause.secret, cause->secret, sizeof(cause->secret));
    memcpy(sum.cause.route, cause->route, sizeof(cause->route));
    sum.rule = (struct location){0};
    sum.pid = 0;
    sum.who = (struct who){0};
    memcpy(sum.who.cgroup, event->who.cgroup, event->attached_length);
    if (event->who.cgroup[event->attached_length] && !strstr(sum.who.cgroup, sum.container.id))
        sum.container = (struct container_names){0};
    sum.is_sum = true;
    return sum;
}

/* `folded` is what it counts as. The first of those is passed on as it is. */
static void add_to(const struct fold *fold, struct source *source, struct tally *tally,
                   const struct audit_event *folded, const struct audit_event *event)
{
    bool is_new;
    struct tally_entry *entry = tally_add(tally, folded, &is_new);

    if (!is_new)
        return;
    if (entry)
        entry->event.count = 0;
    pass_on(fold, source, event);
}

void fold_add(struct fold *fold, const struct audit_event *event)
{
    struct source *source = source_of(fold, event->cgroup_id);

    /* Each grant has its own line. So has each use of a secret, within the budget. */
    if (!source || event->cause.layer == LAYER_GRANT) {
        fold->sink(fold->context, event);
    } else if (event->is_sum ||
               (fold->has_budgets && *budget_for(source, event) >= clock_now() + BUDGET_NS &&
                !tally_has(&source->repeats, event))) {
        const struct audit_event sum = sum_of(event);

        add_to(fold, source, &source->sums, &sum, event);
    } else if (event->cause.secret[0]) {
        pass_on(fold, source, event);
    } else {
        add_to(fold, source, &source->repeats, event, event);
    }
}
