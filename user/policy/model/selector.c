#include "policy/model/selector.h"

#include <fnmatch.h>
#include <string.h>

#include "util/macros.h"
#include "util/text.h"

#define SERVICE ".service"

enum {
    IMAGE_SIZE = 512
};

bool selector_dropin_name(const char *pattern, char name[NAME_MAX])
{
    const char *star = strchr(pattern, '*');
    const char *at = strchr(pattern, '@');

    if (!star)
        return !text_ends_with(pattern, "-" SERVICE) && !text_ends_with(pattern, "@" SERVICE) &&
               text_copy(name, NAME_MAX - 2, pattern);
    return star - pattern > 1 && strcmp(star + 1, SERVICE) == 0 &&
           (at ? at == star - 1 : star[-1] == '-') &&
           snprintf(name, NAME_MAX, "%.*s" SERVICE, (int)(star - pattern), pattern) < NAME_MAX - 2;
}

/* systemd puts "_" before a name that could be taken for a file of the kernel's. */
static bool is_escaped(const char *stem)
{
    static const char *const controllers[] = {"cgroup",
                                              "cpu",
                                              "cpuacct",
                                              "cpuset",
                                              "io",
                                              "blkio",
                                              "memory",
                                              "devices",
                                              "pids",
                                              "bpf-firewall",
                                              "bpf-devices",
                                              "bpf-foreign",
                                              "bpf-socket-bind",
                                              "bpf-restrict-network-interfaces",
                                              NULL};

    return *stem == '_' || text_starts_with(stem, "cgroup.") || text_is_among(stem, controllers);
}

bool selector_slice_path(const char *slice, char path[PATH_MAX])
{
    const size_t length = strlen(slice) - strlen(".slice");
    size_t size = 0;

    if (!text_ends_with(slice, ".slice") || length == 0 || length >= NAME_MAX / 2 ||
        strchr("-.", slice[0]) || slice[length - 1] == '-' || strstr(slice, "--"))
        return false;
    for (size_t end = 1; end <= length && size < PATH_MAX; end++) {
        char stem[NAME_MAX];

        if (end < length && slice[end] != '-')
            continue;
        snprintf(stem, sizeof(stem), "%.*s", (int)end, slice);
        size += (size_t)snprintf(path + size, PATH_MAX - size, "%s%s%s.slice", size ? "/" : "",
                                 is_escaped(stem) ? "_" : "", stem);
    }
    return size < PATH_MAX;
}

const char *selector_split_cgroup(const char *pattern, char parent[PATH_MAX])
{
    const char *star = strchr(pattern, '*');
    const char *slash = star ? memrchr(pattern, '/', (size_t)(star - pattern)) : NULL;
    const char *rest = slash ? slash + 1 : pattern;

    snprintf(parent, PATH_MAX, "%.*s",
             !star   ? PATH_MAX - 1
             : slash ? (int)(slash - pattern)
                     : 0,
             pattern);
    return star && rest[strspn(rest, "*")] ? rest : NULL;
}

bool selector_overlaps(const char *one, const char *other)
{
    const char *ends[] = {strrchr(one, '*'), strrchr(other, '*')};

    if (!ends[0] || !ends[1])
        return fnmatch(ends[0] ? one : other, ends[0] ? other : one, FNM_NOESCAPE) == 0;

    const size_t starts[] = {strcspn(one, "*"), strcspn(other, "*")};
    return strncmp(one, other, starts[starts[1] < starts[0]]) == 0 &&
           (text_ends_with(one, ends[1] + 1) || text_ends_with(other, ends[0] + 1));
}

static bool matches_spelling(const char *pattern, const char *name)
{
    static const char *const optional[] = {"", "docker.io/", "docker.io/library/", "localhost/"};

    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (text_starts_with(name, optional[i]) &&
            fnmatch(pattern, name + strlen(optional[i]), FNM_NOESCAPE) == 0)
            return true;
    return false;
}

bool selector_matches_image(const char *pattern, const char *name)
{
    const size_t first = strcspn(name, "/");
    const bool has_registry =
        name[first] && (strcspn(name, ".:") < first || text_starts_with(name, "localhost/"));
    char full[IMAGE_SIZE];

    snprintf(full, sizeof(full), "%s%s%s", has_registry ? "" : "docker.io/",
             name[first] ? "" : "library/", name);

    char *last = strrchr(full, '/');
    if (!last)
        return false;
    if (!strpbrk(last, ":@"))
        strncat(full, ":latest", sizeof(full) - strlen(full) - 1);

    /* As it is, then without its digest, and then without its tag. */
    for (const char *cut = "@:"; !matches_spelling(pattern, full); cut++) {
        if (!*cut)
            return false;
        *strchrnul(last, *cut) = '\0';
    }
    return true;
}
