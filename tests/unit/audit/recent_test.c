#include <criterion/criterion.h>

#include "audit/recent.h"
#include "util/macros.h"
#include "util/text.h"

static void add(struct recent_lines *recent, uint64_t cgroup_id, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        recent_add(recent, cgroup_id, text_format("%u of %u", i, (unsigned)cgroup_id));
}

Test(recent, a_storm_pushes_out_only_its_own_lines)
{
    CLEANUP(recent_release) struct recent_lines recent = {0};

    add(&recent, 1, 100);
    add(&recent, 2, 5000);
    cr_assert_eq(recent.count, 1000);
    cr_expect_str_eq(recent.items[0].text, "0 of 1");
    cr_expect_str_eq(recent.items[100].text, "4100 of 2");
    cr_expect_str_eq(recent.items[999].text, "4999 of 2");
}

Test(recent, among_quiet_attachments_the_oldest_line_goes)
{
    CLEANUP(recent_release) struct recent_lines recent = {0};

    for (uint64_t cgroup_id = 1; cgroup_id <= 1001; cgroup_id++)
        add(&recent, cgroup_id, 1);
    cr_expect_str_eq(recent.items[0].text, "0 of 2");
    cr_expect_eq(recent.holders.count, 1000);
}
