#include "util/path_pattern.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/text.h"

enum {
    MAX_SEGMENTS = 63 /* each has a bit, and so has the end */
};

/* One segment of a pattern or a path. Its length is 0 at the end. */
struct segment {
    const char *start;
    size_t length;
};

static struct segment first_segment(const char *text)
{
    text += strspn(text, "/");
    return (struct segment){text, strcspn(text, "/")};
}

static struct segment next_segment(struct segment segment)
{
    return first_segment(segment.start + segment.length);
}

#define EACH_SEGMENT(name, text)                                                                   \
    for (struct segment name = first_segment(text); (name).length; (name) = next_segment(name))

static bool segment_is(struct segment segment, const char *text)
{
    return segment.length == strlen(text) && memcmp(segment.start, text, segment.length) == 0;
}

/* Copies a segment without its backslashes. Returns false if it has a wildcard or is too long. */
static bool segment_to_name(struct segment segment, char name[NAME_MAX + 1])
{
    size_t length = 0;

    for (size_t i = 0; i < segment.length; i++) {
        if (length == NAME_MAX || strchr("*?[", segment.start[i]))
            return false;
        if (segment.start[i] == '\\' && i + 1 < segment.length)
            i++;
        name[length++] = segment.start[i];
    }
    name[length] = '\0';
    return true;
}

static bool segment_matches(struct segment pattern, struct segment name)
{
    char pattern_text[PATH_MAX];
    char name_text[NAME_MAX + 1];

    if (pattern.length >= sizeof(pattern_text) || name.length >= sizeof(name_text))
        return false;
    if (strcspn(pattern.start, "*?[\\/") == pattern.length)
        return pattern.length == name.length && memcmp(pattern.start, name.start, name.length) == 0;
    *(char *)mempcpy(pattern_text, pattern.start, pattern.length) = '\0';
    *(char *)mempcpy(name_text, name.start, name.length) = '\0';
    return fnmatch(pattern_text, name_text, 0) == 0;
}

const char *path_pattern_mistake(const char *written)
{
    char name[NAME_MAX + 1];
    size_t wild = 0; /* segments, from the first wildcard on */

    if (!written[0])
        return "is empty; write . for the working directory";
    if (written[0] == '~' && written[1] && written[1] != '/')
        return "names another user's home; write it in full";
    if (written[0] == '$')
        return "starts with a variable, which is not expanded; write ~/ for the home";
    EACH_SEGMENT(segment, written) {
        if (!segment_is(segment, "**") && memmem(segment.start, segment.length, "**", 2))
            return "has ** inside a segment; write it between slashes, as in **/*.pem";
        if (wild > 0 && segment_is(segment, ".."))
            return "has .. after a wildcard; name the directory itself";
        if (wild > 0 || !segment_to_name(segment, name))
            wild++;
    }
    return wild > MAX_SEGMENTS ? "has more than 63 segments from its first wildcard on" : NULL;
}

/* `path` is empty for the root. */
static int append(char path[PATH_MAX], const char *name, size_t length)
{
    const size_t used = strlen(path);

    if (used + 1 + length >= PATH_MAX)
        return -ENAMETOOLONG;
    path[used] = '/';
    *(char *)mempcpy(path + used + 1, name, length) = '\0';
    return 0;
}

enum following {
    FOLLOW_NONE,
    FOLLOW_ROOTS,
    FOLLOW_ALL,
};

static int descend(char path[PATH_MAX], const char *name, enum following following)
{
    char real[PATH_MAX];
    struct stat file;

    if (strcmp(name, "..") == 0 && path[0])
        *strrchr(path, '/') = '\0';
    if (file_is_dot(name))
        return 0;

    const int status = append(path, name, strlen(name));
    if (status == 0 && following != FOLLOW_NONE && lstat(path, &file) == 0 &&
        S_ISLNK(file.st_mode) && (following == FOLLOW_ALL || file.st_uid == 0) &&
        realpath(path, real))
        text_copy(path, PATH_MAX, strcmp(real, "/") == 0 ? "" : real);
    return status;
}

static int add_below(struct string_list *patterns, const char *base, const char *pattern,
                     enum following following)
{
    AUTO_FREE char *real = realpath(base, NULL);
    struct segment segment = first_segment(pattern);
    char fixed[PATH_MAX];
    char wild[PATH_MAX] = "";
    char name[NAME_MAX + 1];
    int status = 0;

    base = real ? real : base;
    text_copy(fixed, sizeof(fixed), strcmp(base, "/") == 0 ? "" : base);
    for (; status == 0 && segment.length && segment_to_name(segment, name);
         segment = next_segment(segment))
        status = descend(fixed, name, following);
    for (; status == 0 && segment.length; segment = next_segment(segment))
        if (!segment_is(segment, "."))
            status = append(wild, segment.start, segment.length);
    if (status < 0)
        return status;

    AUTO_FREE char *whole = text_glob(fixed, fixed[0] || wild[0] ? wild : "/");
    return whole ? string_list_add(patterns, "%s", whole) : -ENOMEM;
}

static int add_in_homes(struct string_list *patterns, const struct string_list *homes,
                        const char *pattern, enum following following)
{
    int status = 0;

    for (size_t i = 0; status == 0 && homes && i < homes->count; i++)
        status = add_below(patterns, homes->items[i], pattern, following);
    return status;
}

int path_patterns_add(struct string_list *patterns, const char *written,
                      const struct path_origin *origin)
{
    const bool all = origin->links == LINKS_ALL;

    if (written[0] == '/')
        return add_below(patterns, "/", written, all ? FOLLOW_ALL : FOLLOW_ROOTS);
    if (segment_is(first_segment(written), "~"))
        return add_in_homes(patterns, origin->homes, written + 1, all ? FOLLOW_ALL : FOLLOW_ROOTS);
    return origin->directory
               ? add_below(patterns, origin->directory, written, all ? FOLLOW_ALL : FOLLOW_NONE)
               : -ENOENT;
}

int path_patterns_add_literal(struct string_list *patterns, const char *path,
                              const struct path_origin *origin)
{
    AUTO_FREE char *pattern = text_glob(path, "");

    return pattern ? path_patterns_add(patterns, pattern, origin) : -ENOMEM;
}

/* All places in a pattern that the segments so far can lead to are followed at once, as bits. */
struct matcher {
    struct segment segments[MAX_SEGMENTS];
    size_t count;
};

static uint64_t bit(size_t place)
{
    return UINT64_C(1) << place;
}

static uint64_t skip_stars(const struct matcher *matcher, uint64_t places)
{
    for (size_t i = 0; i < matcher->count; i++)
        if (places & bit(i) && segment_is(matcher->segments[i], "**"))
            places |= bit(i + 1);
    return places;
}

/* Returns the first places. */
static uint64_t matcher_start(struct matcher *matcher, struct segment segment)
{
    for (matcher->count = 0; segment.length; segment = next_segment(segment)) {
        if (matcher->count == MAX_SEGMENTS)
            return 0;
        matcher->segments[matcher->count++] = segment;
    }
    return skip_stars(matcher, bit(0));
}

static uint64_t matcher_take(const struct matcher *matcher, uint64_t places, struct segment name,
                             bool is_link)
{
    uint64_t next = 0;

    for (size_t i = 0; i < matcher->count; i++) {
        if (!(places & bit(i)))
            continue;
        if (segment_is(matcher->segments[i], "**"))
            next |= is_link ? 0 : bit(i);
        else if (segment_matches(matcher->segments[i], name))
            next |= bit(i + 1);
    }
    return skip_stars(matcher, next);
}

enum path_match path_pattern_match(const char *pattern, const char *path)
{
    struct segment wanted = first_segment(pattern);
    struct segment name = first_segment(path);
    struct matcher matcher;

    for (; wanted.length && name.length && !segment_is(wanted, "**");
         wanted = next_segment(wanted), name = next_segment(name))
        if (!segment_matches(wanted, name))
            return PATH_APART;
    if (wanted.length && !segment_is(wanted, "**"))
        return PATH_ABOVE;

    uint64_t places = matcher_start(&matcher, wanted);
    for (; name.length; name = next_segment(name)) {
        if (places & bit(matcher.count))
            return PATH_BELOW;
        places = matcher_take(&matcher, places, name, false);
    }
    if (places & bit(matcher.count))
        return PATH_MATCHES;
    return places ? PATH_ABOVE : PATH_APART;
}

enum path_match path_patterns_match(const struct string_list *patterns, const char *path)
{
    enum path_match best = PATH_APART;

    for (size_t i = 0; i < patterns->count; i++) {
        const enum path_match match = path_pattern_match(patterns->items[i], path);

        best = match > best ? match : best;
    }
    return best;
}

struct search {
    struct matcher matcher;
    enum path_links links;
    mode_t type; /* that a match must have, or 0 */
    struct string_list *paths;
    size_t entries;
    char path[PATH_MAX]; /* empty for the root */
};

/* After a failure to reach `path`: is a folder in the way that our own user could open again? */
static bool is_shut_by_us(const char *path)
{
    char above[PATH_MAX];
    struct stat file;

    if (errno != EACCES || geteuid() == 0)
        return false;
    text_copy(above, sizeof(above), path);
    for (char *slash; stat(above, &file) < 0; *slash = '\0')
        if (!(slash = strrchr(above, '/')))
            return false;
    return S_ISDIR(file.st_mode) && file.st_uid == geteuid();
}

static int add_match(struct search *search)
{
    const char *path = search->path[0] ? search->path : "/";
    struct stat file;

    if (search->type && (stat(path, &file) < 0 || (file.st_mode & S_IFMT) != search->type))
        return 0;

    AUTO_FREE char *real = realpath(path, NULL);
    if (!real && !search->type && is_shut_by_us(path))
        return -EACCES;
    if (!real || (search->links == LINKS_TRUSTED && strcmp(real, path) != 0))
        return 0;
    return search->paths->count < PATH_MATCH_LIMIT ? string_list_add(search->paths, "%s", real)
                                                   : -E2BIG;
}

static bool is_link(DIR *directory, const struct dirent *entry)
{
    struct stat file;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_LNK;
    return fstatat(dirfd(directory), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISLNK(file.st_mode);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a path can be long. */
static int search_from(struct search *search, uint64_t places)
{
    const uint64_t end = bit(search->matcher.count);
    const size_t length = strlen(search->path);

    if (places & end)
        return add_match(search);

    AUTO_CLOSEDIR DIR *directory = opendir(length ? search->path : "/");
    int status = !directory && (errno == EMFILE || errno == ENOMEM) ? last_error() : 0;

    if (!directory && !search->type && is_shut_by_us(search->path))
        return -EACCES;
    for (const struct dirent *entry; status == 0 && directory && (entry = file_next(directory));) {
        const struct segment name = first_segment(entry->d_name);
        const uint64_t next =
            matcher_take(&search->matcher, places, name, is_link(directory, entry));

        if (++search->entries > PATH_SEARCH_LIMIT)
            return -E2BIG;
        if (!next || (entry->d_type == DT_REG && (search->type || !(next & end))))
            continue;
        status = append(search->path, name.start, name.length);
        if (status == 0)
            status = search_from(search, next);
        search->path[length] = '\0';
    }
    return status;
}

static int find(const char *pattern, enum path_links links, mode_t type, struct string_list *paths)
{
    struct search search = {.links = links, .type = type, .paths = paths};
    struct segment segment = first_segment(pattern);
    char name[NAME_MAX + 1];

    for (; segment.length && segment_to_name(segment, name); segment = next_segment(segment))
        if (append(search.path, name, strlen(name)) < 0)
            return -ENAMETOOLONG;
    return search_from(&search, matcher_start(&search.matcher, segment));
}

int path_pattern_find(const char *pattern, enum path_links links, struct string_list *paths)
{
    return find(pattern, links, 0, paths);
}

int path_pattern_find_sockets(const char *pattern, struct string_list *paths)
{
    return find(pattern, LINKS_ALL, S_IFSOCK, paths);
}

int path_pattern_find_directories(const char *pattern, struct string_list *paths)
{
    return find(pattern, LINKS_ALL, S_IFDIR, paths);
}

int path_pattern_refuse(const char *pattern, int status, struct error *error)
{
    if (status != -E2BIG)
        return error_system(error, status, "cannot search for %s", pattern);
    return error_set(
        error, status,
        "%s matches more than %d files, or searches more than %d; name the directories", pattern,
        PATH_MATCH_LIMIT, PATH_SEARCH_LIMIT);
}
