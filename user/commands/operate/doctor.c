#include "commands/operate/doctor.h"

#include <string.h>
#include <sys/utsname.h>

#include "datapath/connections.h"
#include "datapath/pins.h"
#include "datapath/support.h"
#include "run/backend/kernel/served.h"
#include "run/backend/table.h"
#include "run/launch/isolate.h"
#include "util/confinement.h"
#include "util/text.h"

static int check_release(struct error *error)
{
    struct utsname system;
    char *rest;

    uname(&system);

    const unsigned long major = strtoul(system.release, &rest, 10);
    const unsigned long minor = strtoul(rest + (*rest == '.'), NULL, 10);
    if (major < 6 || (major == 6 && minor < 1))
        return error_set(error, -ENOTSUP, "this is Linux %s; boot 6.1 or later", system.release);
    return 0;
}

static int check_ending(struct error *error)
{
    if (connections_can_end())
        return 0;
    return error_set(error, -ENOTSUP,
                     "revoked connections fall silent, but cannot be ended; boot a kernel with "
                     "CONFIG_INET_DIAG_DESTROY=y");
}

static int check_landlock(struct error *error)
{
    if (isolate_has_landlock())
        return 0;
    return error_set(error, -ENOTSUP,
                     "there is no Landlock, so `run` refuses a filesystem_policy; add landlock to "
                     "lsm= at boot");
}

static const struct {
    int (*check)(struct error *error);
    const char *level; /* of a failure */
    const char *success;
    bool needs_root;
} checks[] = {
    {check_release, "error", "Linux is 6.1 or later", false},
    {support_check_btf, "error", "the kernel has BTF", false},
    {support_check_cgroups, "error", "cgroup v2 is mounted", false},
    {support_check_rights, "error", "this process has the rights to attach", true},
    {check_ending, "warning", "revoked connections can be ended", true},
    {check_landlock, "warning", "Landlock is enabled", false},
};

static void add(json_t *findings, const char *level, const char *topic, const char *message)
{
    json_array_append_new(findings, json_pack("{ss ss so}", "level", level, "topic", topic,
                                              "message", json_text(message)));
}

/* Returns whether any works. */
static bool list_backends(json_t *findings)
{
    const struct backend *backend;
    bool found = false;

    if (is_inside_run()) {
        add(findings, "warning", "backend", INSIDE_RUN_TEXT);
        return false;
    }
    for (size_t i = 0; (backend = backend_at(i)); i++) {
        struct error why;
        struct error finding;

        if ((backend == &sudo_backend || backend == &served_backend) && geteuid() == 0)
            continue;

        const bool works = backend->probe(&why) == 0;
        const char *use = found ? "works" : "works, and is what `run` tries first";
        error_set(&finding, 0, "%s: %s", backend_title(backend), works ? use : why.text);
        add(findings, works ? "ok" : "note", "backend", finding.text);
        found |= works;
    }
    return found;
}

static void on_finding(void *findings, const json_t *finding)
{
    json_array_append(findings, (json_t *)finding);
}

static void ask_instance(const struct operate_options *options, json_t *findings)
{
    struct error error;
    const int status = instance_ask(options, instance_request(options, "doctor", NULL), on_finding,
                                    findings, &error);

    /* A machine that only uses `run` has never had a daemon, and is no worse for it. */
    if (status == -ECONNREFUSED && !options->run)
        add(findings, access(PINS_PATH "/" DAEMON_INSTANCE, F_OK) == 0 ? "warning" : "note",
            "instance", error.text);
    else if (status < 0)
        add(findings, "error", "instance", error.text);
}

bool operate_doctor(const struct operate_options *options)
{
    json_auto_t *findings = json_array();
    struct error error;
    const json_t *finding;
    bool healthy = true;
    size_t i;

    json_auto_t *backends = json_array();
    const bool runs_without_rights = list_backends(backends) && support_check_rights(&error) < 0;

    for (i = 0; i < COUNT_OF(checks); i++) {
        if (checks[i].needs_root && geteuid() != 0)
            continue;

        const bool passed = checks[i].check(&error) == 0;
        /* What only `kernel` needs is no error for a user who has another back end. */
        const char *level = runs_without_rights ? "warning" : checks[i].level;

        add(findings, passed ? "ok" : level, "kernel", passed ? checks[i].success : error.text);
    }
    json_array_extend(findings, backends);

    if (geteuid() != 0 && !options->run)
        add(findings, "note", "instance", "only root can check the rest; start it with sudo");
    else
        ask_instance(options, findings);

    json_array_foreach(findings, i, finding) {
        AUTO_FREE char *head = text_format("%-8s %-10s ", json_member(finding, "level"),
                                           json_member(finding, "topic"));

        healthy &= strcmp(json_member(finding, "level"), "error") != 0;
        if (!options->json && head)
            text_print_line(stdout, head, json_member(finding, "message"));
    }
    if (options->json) {
        json_auto_t *report = json_pack("{sb sO}", "ok", healthy, "findings", findings);

        json_print_line(report);
    }
    return healthy;
}
