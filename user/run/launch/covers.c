#include "run/launch/covers.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "control/folders.h"
#include "policy/model/sockets.h"
#include "run/launch/environment.h"
#include "util/path_pattern.h"
#include "util/text.h"

/* Every socket here serves the user's session. In ~/.ssh, it is a connection that is logged in. */
static const char *const session_sockets[] = {"/run/user/*/*", "/run/user/*/*/*", "~/.ssh/*",
                                              "~/.ssh/*/*"};

struct listing {
    const struct cover_request *request;
    struct covers *covers;
    struct string_list shown; /* patterns of the exposed groups */
};

void covers_release(struct covers *covers)
{
    string_list_release(&covers->hidden);
    string_list_release(&covers->sockets);
    string_list_release(&covers->kept);
    string_list_release(&covers->paths);
    string_list_release(&covers->exposed);
}

bool covers_leave_out(const char *path)
{
    size_t depth = 0;

    if (!text_starts_with(path, REBUILT_DIRECTORY "/"))
        return false;
    for (path += strlen(REBUILT_DIRECTORY "/"); (path = strchr(path, '/')); path++)
        depth++;
    return depth <= REBUILT_DEPTH;
}

static int add_all(struct string_list *list, const struct string_list *more)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < more->count; i++)
        status = string_list_add(list, "%s", more->items[i]);
    return status;
}

/* The socket that the caller's own tools were told to use, wherever it is. */
static int add_named(struct string_list *patterns, const struct socket_variable *variable,
                     const struct string_list *environment)
{
    const char *value = environment_get(environment, variable->name);
    char path[PATH_MAX];
    struct stat file;

    if (!value || !text_starts_with(value, variable->before))
        return 0;
    text_copy(path, sizeof(path), value + strlen(variable->before));
    path[strcspn(path, ",")] = '\0';
    if (path[0] != '/' || (!variable->below && stat(path, &file) == 0 && !S_ISSOCK(file.st_mode)))
        return 0;

    AUTO_FREE char *pattern = text_glob(path, variable->below ? variable->below : "");
    return pattern ? path_patterns_add(patterns, pattern, &(struct path_origin){.links = LINKS_ALL})
                   : -ENOMEM;
}

static int add_group(struct listing *listing, const struct socket_group *group, bool is_exposed)
{
    const struct cover_request *request = listing->request;
    const struct path_origin origin = {.homes = request->homes,
                                       .links = is_exposed ? LINKS_TRUSTED : LINKS_ALL};
    struct string_list *patterns = is_exposed ? &listing->shown : &listing->covers->hidden;
    int status = 0;

    for (const char *const *pattern = group->patterns; status == 0 && *pattern; pattern++)
        status = path_patterns_add(patterns, *pattern, &origin);
    for (const struct socket_variable *named = group->variables; status == 0 && named->name;
         named++)
        status = add_named(patterns, named, request->environment);
    return status;
}

/* A service that starts later puts its socket at a hidden path, or in a hidden directory. */
static int list_socket_patterns(struct covers *covers, const struct path_origin *origin)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < COUNT_OF(session_sockets); i++)
        status = path_patterns_add(&covers->sockets, session_sockets[i], origin);
    for (size_t i = 0; status == 0 && i < covers->hidden.count; i++) {
        const char *pattern = covers->hidden.items[i];

        if (covers_leave_out(pattern) || strstr(pattern, "/**"))
            continue;
        status = string_list_add(&covers->sockets, "%s", pattern);
        if (status == 0)
            status = string_list_add(&covers->sockets, "%s/*", pattern);
    }
    return status;
}

/* Where gpg finds no agent it starts one, which would use these. */
static int hide_gpg_keys(struct listing *listing, const struct path_origin *origin)
{
    static const struct socket_variable moved = {"GNUPGHOME", "", "/private-keys-v1.d"};
    struct string_list *hidden = &listing->covers->hidden;
    const int status = path_patterns_add(hidden, "~/.gnupg/private-keys-v1.d", origin);

    return status < 0 ? status : add_named(hidden, &moved, listing->request->environment);
}

/* Without it, ssh would ask about every host, or a script would accept any. */
static int keep_known_hosts(struct listing *listing, const char *home)
{
    AUTO_FREE char *typed = text_format("%s/.ssh", home);
    AUTO_FREE char *real = typed ? realpath(typed, NULL) : NULL;
    AUTO_FREE char *file = real ? text_format("%s/known_hosts", real) : NULL;
    const struct string_list *hide = listing->request->hide;

    if (!file || path_patterns_match(hide, real) != PATH_MATCHES)
        return 0;
    for (size_t i = 0; i < hide->count; i++)
        if (path_pattern_match(hide->items[i], file) == PATH_MATCHES)
            return 0;

    AUTO_FREE char *pattern = text_glob(file, "");
    return pattern ? string_list_add(&listing->shown, "%s", pattern) : -ENOMEM;
}

static int list_patterns(struct listing *listing)
{
    const struct cover_request *request = listing->request;
    const struct path_origin origin = {.homes = request->homes, .links = LINKS_ALL};
    struct covers *covers = listing->covers;
    int status = add_all(&covers->hidden, request->hide);

    for (size_t i = 0; status == 0 && socket_group_at(i); i++)
        status = add_group(listing, socket_group_at(i), request->exposed_groups >> i & 1);
    if (status == 0 && !socket_groups_have(request->exposed_groups, "gpg-agent"))
        status = hide_gpg_keys(listing, &origin);
    for (size_t i = 0; status == 0 && i < request->homes->count; i++)
        status = keep_known_hosts(listing, request->homes->items[i]);
    if (status == 0)
        status = list_socket_patterns(covers, &origin);
    if (status == 0)
        status = add_all(&covers->kept, &listing->shown);
    return status < 0 ? status : add_all(&covers->kept, request->expose);
}

static int find_all(const struct string_list *patterns, enum path_links links,
                    struct string_list *paths, struct error *error)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const int status = path_pattern_find(patterns->items[i], links, paths);

        if (status < 0)
            return path_pattern_refuse(patterns->items[i], status, error);
    }
    return 0;
}

/* Only what exists can be covered for good, so this does what the first tmux would do. */
static void make_tmux_directory(const struct cover_request *request)
{
    char path[32];

    snprintf(path, sizeof(path), "/tmp/tmux-%u", request->user->uid);
    if (!socket_groups_have(request->exposed_groups, "tmux"))
        mkdir(path, 0700);
}

/* With the user's rights, or exposing could open a way past a closed directory. */
static int list_as_user(void *context, struct error *error)
{
    const struct listing *listing = context;
    struct string_list *exposed = &listing->covers->exposed;
    const int status = find_all(&listing->shown, LINKS_TRUSTED, exposed, error);

    make_tmux_directory(listing->request);
    control_folder_reserve(listing->request->user->uid);

    /* What no cover touches is better left in place, where it can be made anew. */
    for (size_t i = exposed->count; i-- > 0;)
        if (path_patterns_match(&listing->covers->hidden, exposed->items[i]) < PATH_MATCHES)
            string_list_remove(exposed, i);
    return status < 0 ? status : find_all(listing->request->expose, LINKS_TRUSTED, exposed, error);
}

/* A pattern that names the socket itself outweighs one that keeps its directory. */
static bool is_kept(const struct covers *covers, const char *path)
{
    bool is_below = false;

    for (size_t i = 0; i < covers->kept.count; i++) {
        const enum path_match match = path_pattern_match(covers->kept.items[i], path);

        if (match == PATH_MATCHES)
            return true;
        is_below |= match == PATH_BELOW;
    }
    for (size_t i = 0; is_below && i < covers->exposed.count; i++)
        if (text_starts_with(path, covers->exposed.items[i]) &&
            path[strlen(covers->exposed.items[i])] == '/')
            return true;
    return is_below && path_patterns_match(&covers->hidden, path) < PATH_MATCHES;
}

int covers_find_sockets(const struct covers *covers, struct string_list *paths)
{
    const size_t first = paths->count;
    int status = 0;

    for (size_t i = 0; status == 0 && i < covers->sockets.count; i++)
        status = path_pattern_find_sockets(covers->sockets.items[i], paths);
    for (size_t i = paths->count; i-- > first;)
        if (is_kept(covers, paths->items[i]))
            string_list_remove(paths, i);
    return status;
}

int covers_list(const struct cover_request *request, struct covers *covers, struct error *error)
{
    struct listing listing = {.request = request, .covers = covers};
    int status = list_patterns(&listing);

    if (status < 0)
        error_system(error, status, "cannot list the hidden paths");
    if (status == 0)
        status = account_act_as(request->user, list_as_user, &listing, error);
    string_list_release(&listing.shown);
    if (status == 0)
        status = find_all(&covers->hidden, LINKS_ALL, &covers->paths, error);
    if (status == 0 && (status = covers_find_sockets(covers, &covers->paths)) < 0)
        error_system(error, status, "cannot list the sockets to hide");
    string_list_sort_unique(&covers->paths);
    return status;
}
