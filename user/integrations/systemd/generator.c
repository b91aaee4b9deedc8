#include "integrations/systemd/generator.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "control/selection.h"
#include "integrations/systemd/dropin.h"
#include "util/text.h"

#define HEADER     "# Made by " GENERATOR_NAME ", from applies_to.\n"
#define STAMP_NAME "peergate.selectors"

/* It needs no daemon: what it cannot have attached, it leaves unable to send. */
#define HOLD_TEMPLATE                                                                              \
    HEADER "[Unit]\n"                                                                              \
           "Description=peergate guard\n"                                                          \
           "DefaultDependencies=no\n"                                                              \
           "StartLimitIntervalSec=0\n"                                                             \
           "%s\n"                                                                                  \
           "[Service]\n"                                                                           \
           "Type=oneshot\n"                                                                        \
           "Slice=system.slice\n"                                                                  \
           "ExecStart=%s select hold%s\n"

static const char slice_dropin[] = HEADER "[Unit]\n"
                                          "Requires=peergate-hold@%n.service\n"
                                          "After=peergate-hold@%n.service\n";

static const char boot_dropin[] = HEADER "[Unit]\nWants=" HOLD_UNIT "\n";

/* A slice cannot wait for the daemon, which comes after slices.target. So all services do. */
static const char daemon_dropin[] = HEADER "[Unit]\n"
                                           "DefaultDependencies=no\n"
                                           "RequiresMountsFor=/var/lib /var/log /var/tmp\n"
                                           "After=sysinit.target\n"
                                           "Before=basic.target shutdown.target\n"
                                           "Conflicts=shutdown.target\n";

static int put(int folder, const char *name, const char *text, struct error *error)
{
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    const int status = !text      ? -ENOMEM
                       : file < 0 ? last_error()
                                  : file_write_all(file, text, strlen(text));

    return status < 0 ? error_system(error, status, "cannot write %s", name) : 0;
}

static int put_dropin(int folder, const char *unit, const char *text, struct error *error)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s.d", unit);
    mkdirat(folder, path, 0755);
    snprintf(path, sizeof(path), "%s.d/" DROPIN_NAME, unit);
    return put(folder, path, text, error);
}

static int put_selector(int folder, const char *program, const json_t *item, struct error *error)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    const char *pattern = json_member(item, "pattern");
    char name[NAME_MAX];

    if (selection_is(item, "slice"))
        return put_dropin(folder, pattern, slice_dropin, error);
    if (selection_is(item, "cgroup"))
        return put_dropin(folder, "sysinit.target", boot_dropin, error);
    if (!selection_is(item, "unit") || !selector_dropin_name(pattern, name))
        return 0;

    const int status =
        dropin_compose_selected(program, json_member(item, "consumer"), &text, error);
    return status < 0 ? status : put_dropin(folder, name, text.data, error);
}

static int put_guards(int folder, const char *program, struct error *error)
{
    AUTO_FREE char *for_slice = text_format(HOLD_TEMPLATE, "", program, " %i");
    AUTO_FREE char *for_cgroups =
        text_format(HOLD_TEMPLATE, "Before=sysinit.target\n", program, "");
    int status = put(folder, "peergate-hold@.service", for_slice, error);

    if (status == 0)
        status = put(folder, HOLD_UNIT, for_cgroups, error);
    return status < 0 ? status : put_dropin(folder, DAEMON_UNIT, daemon_dropin, error);
}

/* All that the files depend on. */
static json_t *stamp_of(const json_t *selection)
{
    json_t *stamp = json_object();
    const json_t *item;
    size_t i;

    json_array_foreach(selection, i, item)
        if (selection_is(item, "unit") || selection_is(item, "slice"))
            json_object_set(stamp, json_member(item, "pattern"), json_object_get(item, "consumer"));
    if (selection_has(selection, "cgroup"))
        json_object_set_new(stamp, HOLD_UNIT, json_true());
    return stamp;
}

int generator_run(const char *path, struct error *error)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *program = folder < 0 ? NULL : realpath("/proc/self/exe", NULL);
    json_auto_t *selection = NULL;

    if (!program)
        return error_system(error, last_error(), "cannot write to %s", path);

    int status = selection_read(&selection, error);
    json_auto_t *stamp = stamp_of(selection);
    AUTO_FREE char *text = json_dumps(stamp, JSON_COMPACT);

    if (json_object_size(stamp) == 0)
        return status;
    if (selection_has(selection, "slice") || selection_has(selection, "cgroup"))
        status = put_guards(folder, program, error);
    for (size_t i = 0; i < json_array_size(selection); i++)
        if (put_selector(folder, program, json_array_get(selection, i), error) < 0)
            status = -EIO;
    return status < 0 ? status : put(folder, STAMP_NAME, text, error);
}

bool generator_is_installed(void)
{
    glob_t found;
    const bool exists =
        glob("{/etc,/lib,/usr/lib,/usr/local/lib}/systemd/system-generators/" GENERATOR_NAME,
             GLOB_BRACE, NULL, &found) == 0;

    globfree(&found);
    return exists;
}

bool generator_is_current(const json_t *selection)
{
    json_auto_t *made = json_load_file("/run/systemd/generator/" STAMP_NAME, 0, NULL);
    json_auto_t *needed = stamp_of(selection);

    return made ? json_equal(made, needed) : json_object_size(needed) == 0;
}
