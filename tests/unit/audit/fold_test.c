#include "audit/fold.h"
#include "unit/audit/samples.h"

#define AUTO_RIG CLEANUP(rig_release) struct rig

/* A fold, and what came out of it. */
struct rig {
    struct event_base *loop;
    struct fold fold;
    size_t lines;
    uint64_t total;
    struct audit_event last;
};

static void record(void *context, const struct audit_event *event)
{
    struct rig *rig = context;

    rig->lines++;
    rig->total += event->count;
    rig->last = *event;
}

static void rig_init(struct rig *rig)
{
    *rig = (struct rig){.loop = event_base_new()};
    cr_assert_eq(fold_init(&rig->fold, rig->loop, record, rig), 0);
}

static void rig_release(struct rig *rig)
{
    fold_release(&rig->fold);
    loop_release(&rig->loop);
}

static void add(struct rig *rig, unsigned name, size_t times)
{
    char host[32];

    snprintf(host, sizeof(host), "n%u.example", name);

    const struct audit_event event = refused_lookup(REASON_HOST_NOT_ALLOWED, host);
    for (size_t i = 0; i < times; i++)
        fold_add(&rig->fold, &event);
}

Test(fold, the_first_event_passes_at_once_and_its_repeats_as_one_count)
{
    AUTO_RIG rig;

    rig_init(&rig);
    add(&rig, 1, 1000);
    cr_expect_eq(rig.lines, 1);
    cr_expect_eq(rig.last.count, 1);

    fold_flush(&rig.fold);
    cr_expect_eq(rig.lines, 2);
    cr_expect_eq(rig.last.count, 999);
    cr_expect_str_eq(rig.last.cause.host, "n1.example");
}

Test(fold, an_event_without_repeats_passes_only_once)
{
    AUTO_RIG rig;

    rig_init(&rig);
    add(&rig, 1, 1);
    add(&rig, 2, 1);
    cr_expect_eq(rig.lines, 2);
    fold_flush(&rig.fold);
    cr_expect_eq(rig.lines, 2);
}

Test(fold, a_cause_is_new_again_after_a_flush)
{
    AUTO_RIG rig;

    rig_init(&rig);
    add(&rig, 1, 1);
    fold_flush(&rig.fold);
    add(&rig, 1, 1);
    cr_expect_eq(rig.lines, 2);
}

Test(fold, the_loop_passes_repeats_on_without_being_asked, .timeout = 30)
{
    AUTO_RIG rig;

    rig_init(&rig);
    add(&rig, 1, 3);
    cr_assert_eq(event_base_loop(rig.loop, EVLOOP_ONCE), 0);
    cr_expect_eq(rig.lines, 2);
    cr_expect_eq(rig.total, 3);
}

Test(fold, causes_beyond_the_4096th_pass_unfolded_and_none_is_lost)
{
    AUTO_RIG rig;

    rig_init(&rig);
    for (unsigned name = 0; name < 4096 + 10; name++)
        add(&rig, name, 3);
    cr_expect_eq(rig.lines, 4096 + 10 * 3);
    fold_flush(&rig.fold);
    cr_expect_eq(rig.total, (4096 + 10) * 3);
}

Test(fold, beyond_its_budget_an_attachment_is_summed_and_its_neighbour_is_not)
{
    struct audit_event other = refused_lookup(REASON_DENIED_BY_RULE, "other.example");
    AUTO_RIG rig;

    rig_init(&rig);
    rig.fold.has_budgets = true;
    for (unsigned name = 0; name < 20000; name++)
        add(&rig, name, 1);

    const size_t lines = rig.lines;
    cr_expect(lines >= 1000 && lines < 2000, "%zu", lines);
    fold_add(&rig.fold, &other);
    cr_expect_str_eq(rig.last.cause.host, "other.example", "a storm hides no other reason");
    other.cgroup_id = 7;
    for (other.cause.port = 1; other.cause.port <= 900; other.cause.port++)
        fold_add(&rig.fold, &other);
    cr_expect_eq(rig.lines, lines + 901);

    fold_flush(&rig.fold);
    cr_expect_eq(rig.total, 20000 + 901);
    cr_expect(rig.last.is_sum && !rig.last.cause.host[0]);
    cr_expect_eq(rig.last.cause.reason, REASON_HOST_NOT_ALLOWED);
}
