#include "commands/select/check.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "commands/select/paths.h"
#include "control/selection.h"
#include "integrations/oci/engines.h"
#include "integrations/systemd/generator.h"
#include "integrations/systemd/manager.h"
#include "integrations/systemd/service.h"
#include "util/text.h"

enum {
    PAM_FILE_LIMIT = 1 << 20
};

static bool logins_get_slices(void)
{
    bool is_found = false;
    glob_t files;

    glob("{/etc,/usr/lib}/pam.d/*", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; !is_found && i < files.gl_pathc; i++) {
        CLEANUP(bytes_release) struct bytes text = {0};

        /* That one is only for the user's own manager. */
        if (!text_ends_with(files.gl_pathv[i], "/systemd-user") &&
            !text_ends_with(files.gl_pathv[i], "/runuser-l"))
            file_read(AT_FDCWD, files.gl_pathv[i], PAM_FILE_LIMIT, &text);
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
            is_found |= strstr(strsep(&line, "#"), "pam_systemd.so") != NULL;
    }
    globfree(&files);
    return is_found;
}

static int check_services(const json_t *item, struct error *error)
{
    CLEANUP(string_list_release) struct string_list names = {0};
    const char *pattern = json_member(item, "pattern");
    int status = manager_list("list-unit-files", pattern, &names, error);

    if (status == 0)
        status = manager_list("list-units", pattern, &names, error);
    string_list_sort_unique(&names);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        const char *name = names.items[i];
        const char *template = strstr(name, "@.service");
        char instance[UNIT_NAME_SIZE];

        snprintf(instance, sizeof(instance), "%.*s@any.service", (int)strcspn(name, "@"), name);
        status = service_check_selectable(json_member(item, "consumer"), template ? instance : name,
                                          error);
    }
    return status;
}

static int check_path(const json_t *item, struct error *error)
{
    char path[PATH_MAX];
    char own[PATH_MAX];
    bool is_guarded;
    const int status = cgroup_path_of(0, own, error);

    if (status == 0 && paths_of(item, path, &is_guarded) &&
        cgroup_holds(&(struct cgroup){.path = path}, own))
        return error_set(error, -EINVAL, "%s holds the daemon; start that elsewhere", path);
    return status;
}

static int check_item(const json_t *item, struct error *error)
{
    const bool needs_systemd = selection_is(item, "unit") || selection_is(item, "slice");

    if (!needs_systemd && !selection_is(item, "cgroup"))
        return engines_check(error);
    if (needs_systemd && !manager_is_running())
        return error_set(error, -EINVAL, "systemd is not running; use cgroups");
    if (manager_is_running() && !generator_is_installed())
        return error_set(error, -EINVAL,
                         "systemd lacks " GENERATOR_NAME ", so a boot would start it unconfined; "
                         "install peergate in /usr or /usr/local");
    if (json_object_get(item, "user") && !logins_get_slices())
        return error_set(error, -EINVAL,
                         "no login passes pam_systemd, which puts it in the user's slice; install "
                         "libpam-systemd");
    return selection_is(item, "unit") ? check_services(item, error) : check_path(item, error);
}

int check_selection(const json_t *selection, struct error *error)
{
    const json_t *item;
    struct error cause;
    size_t i;

    json_array_foreach(selection, i, item)
        if (check_item(item, &cause) < 0)
            return error_set(error, -EINVAL, "%s cannot be enforced from the first packet: %s",
                             json_member(item, "where"), cause.text);
    return 0;
}
