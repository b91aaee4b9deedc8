#include <string.h>

#include "audit/who.h"
#include "proto/json/value.h"
#include "unit/audit/samples.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(who, the_unit_and_the_container_follow_from_the_cgroup)
{
    static const struct {
        const char *below;
        const char *unit;
        const char *container;
    } cases[] = {
        {"/web", "", ""},
        {"/system.slice/a\\x2db.service/sshd.service", "a\\x2db.service", ""},
        {"/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID},
        {"/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID},
        {"/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", ""},
        {"/docker/" ID, "", ID},
        {"/docker/" ID "0", "", ""},
        {"/\033[2J\xff.scope", "?[2J?.scope", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *fields = json_object();
        struct who who = {0};

        who_set_cgroup(&who, "/sys/fs/cgroup", cases[i].below);
        who_to_json(&who, &(struct container_names){0}, fields);
        cr_expect_str_eq(json_member(fields, "unit"), cases[i].unit);
        cr_expect_str_eq(json_member(fields, "container"), cases[i].container);
    }
}

Test(who, a_path_that_is_too_long_gives_way_to_the_attachments)
{
    struct who who = {0};
    char below[sizeof(who.cgroup)] = "";

    memset(below, '/', sizeof(below) - 1);
    who_set_cgroup(&who, "/above", below);
    cr_expect_str_eq(who.cgroup, "/above");
}
