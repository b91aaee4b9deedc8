#include <criterion/criterion.h>
#include <string.h>

#include "control/selection.h"
#include "integrations/oci/choice.h"
#include "policy/load/load.h"
#include "util/text.h"

static struct error error;

static int add(json_t *selection, const char *consumer, const char *selectors)
{
    CLEANUP(policy_release) struct policy *policy = NULL;
    AUTO_FREE char *text = text_format("applies_to: {%s}", selectors);
    const struct policy_source source = {.path = consumer, .text = text, .text_size = strlen(text)};
    const int status = policy_load(&source, NULL, &policy, &error);

    return status < 0 ? status : selection_add_policy(selection, policy, &error);
}

Test(applies_to, what_cannot_be_promised_is_refused_with_a_way_out)
{
    static const char *const cases[][2] = {
        {"units: ['*']", "PREFIX-*"},
        {"units: [web*]", "PREFIX-*"},
        {"units: [a@b-*]", "PREFIX-*"},
        {"units: [a-]", "PREFIX-*"},
        {"units: [run-*.scope]", "its slice"},
        {"units: [peergate]", "the daemon needs"},
        {"units: [a b]", "cannot be a unit"},
        {"slices: [system]", "holds the daemon"},
        {"slices: [a--b]", "not the name of a slice"},
        {"users: [no-such-user]", "write its uid"},
        {"cgroups: ['*']", "root cgroup"},
        {"cgroups: [job-*/a]", "root cgroup"},
        {"cgroups: [a/*/b]", "name each parent"},
        {"cgroups: [a/../b]", "no plain path"},
        {"cgroups: [/sys/fs/cgroup/a]", "no plain path"},
        {"cgroups: [system.slice/a*]", "use slices or units"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *selection = json_array();

        cr_expect_eq(add(selection, "a", cases[i][0]), -EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(error.text, cases[i][1]), "%s: %s", cases[i][0], error.text);
    }
}

static bool clash(const char *one, const char *other)
{
    json_auto_t *selection = json_array();

    cr_assert_eq(add(selection, "a", one) + add(selection, "b", other), 0, "%s", error.text);
    return selection_settle(selection, &error) < 0;
}

Test(applies_to, a_cgroup_has_one_consumer_and_those_below_may_have_others)
{
    cr_expect(clash("units: [a-*]", "units: [a-b@*]"));
    cr_expect(clash("units: [a-b]", "units: [a-*]"));
    cr_expect(clash("users: [7]", "slices: [user-7]"));
    cr_expect(clash("cgroups: [a/*]", "cgroups: [a]"));
    cr_expect(clash("cgroups: [a/b*]", "cgroups: [a/*c]"));
    cr_expect(clash("cgroups: [a/b*]", "cgroups: [a/bc/*]"));
    cr_expect_not(clash("units: [a-*]", "units: [ab-*, a]"));
    cr_expect_not(clash("slices: [a]", "slices: [a-b]"));
    cr_expect_not(clash("cgroups: [a/b*]", "cgroups: [a, a/c*, a/bc/d]"));
}

Test(applies_to, a_slice_lies_where_systemd_puts_it)
{
    char path[PATH_MAX];

    cr_assert(selector_slice_path("cpu-a-b.slice", path));
    cr_expect_str_eq(path, "_cpu.slice/cpu-a.slice/cpu-a-b.slice");
}

Test(applies_to, an_image_matches_however_it_is_spelt)
{
    cr_expect(selector_matches_image("nginx", "docker.io/library/nginx:1"));
    cr_expect(selector_matches_image("docker.io/library/nginx:latest", "nginx"));
    cr_expect(selector_matches_image("a:5000/b:1", "a:5000/b:1@sha256:12"));
    cr_expect(selector_matches_image("app", "localhost/app:2"));
    cr_expect_not(selector_matches_image("nginx", "example.org/nginx"));
    cr_expect_not(selector_matches_image("nginx:1", "nginx:2"));
    cr_expect_not(selector_matches_image("docker.io/*", "example.org/a"));
}

static bool may_start(const char *record_text, const char *annotation, const char *fallback)
{
    json_auto_t *selection = json_array();
    json_auto_t *record = json_loads(record_text, 0, NULL);
    struct consumer_choice choice;

    cr_assert_eq(add(selection, "a", "containers: {labels: {k: v}}"), 0);
    return choice_make(selection, &(struct candidate){record, annotation, fallback}, &choice,
                       &error) == 0;
}

Test(applies_to, neither_an_image_nor_an_annotation_leads_away_from_a_policy)
{
    const char *own = "{\"labels\": {\"k\": \"v\"}, \"image_labels\": {}}";
    const char *inherited = "{\"labels\": {\"k\": \"v\"}, \"image_labels\": {\"k\": \"v\"}}";
    const char *annotated =
        "{\"labels\": {}, \"image_annotations\": {\"peergate.consumer\": \"b\"}}";

    cr_expect(may_start(own, NULL, "c"));
    cr_expect_not(may_start(own, "b", NULL));
    cr_expect(may_start(inherited, NULL, NULL));
    cr_expect_not(may_start(inherited, NULL, "c"));
    cr_expect(may_start(inherited, "a", "c"));
    cr_expect_not(may_start(annotated, "b", "c"));
    cr_expect_not(may_start("{}", NULL, NULL));
}
