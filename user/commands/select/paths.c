#include "commands/select/paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "commands/select/claim.h"
#include "control/marks.h"
#include "control/selection.h"
#include "datapath/guard.h"
#include "integrations/systemd/generator.h"
#include "integrations/systemd/manager.h"

/* A cgroup with a child cannot be removed, and so not be made anew without its hooks. */
#define KEEPER "peergate.keep"

bool paths_of(const json_t *item, char path[PATH_MAX], bool *is_guarded)
{
    const char *pattern = json_member(item, "pattern");
    char below[PATH_MAX];

    *is_guarded = selection_is(item, "cgroup") && selector_split_cgroup(pattern, below);
    return (selection_is(item, "cgroup") ||
            (selection_is(item, "slice") && selector_slice_path(pattern, below))) &&
           snprintf(path, PATH_MAX, "%s/%s", cgroup_root(), below) < PATH_MAX;
}

static const json_t *find_selector(const json_t *selection, const char *cgroup, bool of_guard)
{
    for (size_t i = 0; i < json_array_size(selection); i++) {
        const json_t *item = json_array_get(selection, i);
        char path[PATH_MAX];
        bool is_guarded;

        if (!paths_of(item, path, &is_guarded))
            continue;

        const char *below = cgroup + strnlen(cgroup, strlen(cgroup_root()) + 1);
        if (is_guarded == of_guard ? strcmp(path, cgroup) == 0
                                   : is_guarded && strcmp(basename(cgroup), KEEPER) != 0 &&
                                         fnmatch(json_member(item, "pattern"), below,
                                                 FNM_PATHNAME | FNM_NOESCAPE) == 0)
            return item;
    }
    return NULL;
}

bool paths_wants(const json_t *selection, const json_t *mark)
{
    return find_selector(selection, json_member(mark, "cgroup"),
                         json_object_get(mark, "guard") != NULL) != NULL;
}

static int make_cgroups(const char *path, const char *child)
{
    char made[PATH_MAX + sizeof(KEEPER) + 2];

    umask(022);
    snprintf(made, sizeof(made), "%s/%s/", path, child);
    for (char *slash = made + strlen(cgroup_root()); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(made, 0755) < 0 && errno != EEXIST)
            return last_error();
        *slash = '/';
    }
    return 0;
}

static int cover(const json_t *item, const char *path, bool is_guarded, struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    int status = cgroup_open(path, &cgroup, error);

    if (status < 0 || !is_guarded)
        return status < 0
                   ? status
                   : claim_take(&cgroup, json_member(item, "consumer"), 0, json_object(), error);
    status = marks_put(&cgroup, json_pack("{sb}", "guard", true), error);
    return status < 0 ? status : guard_put(&cgroup, GUARD_CHILDREN, error);
}

int paths_hold(const json_t *selection, const char *slice, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < json_array_size(selection); i++) {
        const json_t *item = json_array_get(selection, i);
        char path[PATH_MAX];
        bool is_guarded;

        if (!paths_of(item, path, &is_guarded) || !selection_is(item, slice ? "slice" : "cgroup") ||
            (slice && strcmp(json_member(item, "pattern"), slice) != 0))
            continue;

        const int made = make_cgroups(path, slice ? "" : KEEPER);
        const int status = made < 0 ? error_system(error, made, "cannot make %s", path)
                                    : cover(item, path, is_guarded, error);
        result = status < 0 ? status : result;
    }
    return result;
}

static bool judge(const struct cgroup *child, void *selection)
{
    const json_t *item = find_selector(selection, child->path, false);
    struct error error;

    if (item && claim_take(child, json_member(item, "consumer"), 0, json_object(), &error) < 0)
        claim_warnings.warn(NULL, error.text);
    return !item || guard_finds_hooks(child);
}

int paths_judge(const json_t *selection, bool only_new, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < json_array_size(selection); i++) {
        CLEANUP(cgroup_close) struct cgroup parent = CGROUP_NONE;
        char path[PATH_MAX];
        bool is_guarded;

        if (paths_of(json_array_get(selection, i), path, &is_guarded) && is_guarded &&
            (cgroup_open(path, &parent, error) < 0 ||
             guard_judge(&parent, only_new, judge, (json_t *)selection, error) < 0))
            result = -EIO;
    }
    return result;
}

int paths_apply(const json_t *selection, struct error *error)
{
    int result = 0;

    /* The daemon's unit may not make cgroups. */
    if (selection_has(selection, "cgroup") && manager_is_running())
        result = manager_start(HOLD_UNIT, error);
    if (paths_hold(selection, NULL, error) < 0)
        result = -EIO;
    for (size_t i = 0; i < json_array_size(selection); i++) {
        const json_t *item = json_array_get(selection, i);
        char path[PATH_MAX];
        bool is_guarded;

        if (selection_is(item, "slice") && paths_of(item, path, &is_guarded) &&
            access(path, F_OK) == 0 && cover(item, path, false, error) < 0)
            result = -EIO;
    }
    return paths_judge(selection, false, error) < 0 ? -EIO : result;
}
