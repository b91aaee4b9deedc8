#include "run/paths.h"

#include <string.h>
#include <sys/stat.h>

#include "policy/load/project.h"
#include "policy/model/sockets.h"
#include "run/launch/logins.h"
#include "util/path_pattern.h"
#include "util/text.h"

static void warn(const char *line)
{
    text_print_line(stderr, "peergate: warning: ", line);
}

/* Some programs ask the user database and others $HOME, so ~/ stands for both. */
static int list_homes(const struct account *user, const struct string_list *environment,
                      struct string_list *homes, struct error *error)
{
    const char *const named[] = {user->home, environment_get(environment, "HOME")};

    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (!named[i] || named[i][0] != '/')
            continue;

        AUTO_FREE char *real = realpath(named[i], NULL);
        if (string_list_add(homes, "%s", real ? real : named[i]) < 0)
            return error_system(error, -ENOMEM, "cannot list the homes");
    }
    string_list_sort_unique(homes);
    return 0;
}

static int add_listed(struct string_list *patterns, const struct path_list *paths,
                      const struct path_origin *origin, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        const int status = path_patterns_add(patterns, paths->items[i], origin);

        if (status < 0)
            return error_system(error, status, "cannot use the path %s", paths->items[i]);
    }
    return 0;
}

/* The shell has had its turn, so what names a file is no pattern. */
static int add_argument(struct string_list *patterns, const char *argument,
                        const struct path_origin *origin, struct error *error)
{
    struct stat file;
    const bool exists = lstat(argument, &file) == 0;
    const char *mistake = exists ? NULL : path_pattern_mistake(argument);

    if (mistake)
        return error_set(error, -EINVAL, "the path \"%s\" %s", argument, mistake);

    const int status = exists ? path_patterns_add_literal(patterns, argument, origin)
                              : path_patterns_add(patterns, argument, origin);
    return status < 0 ? error_system(error, status, "cannot use the path %s", argument) : 0;
}

/* A name comes first. A file of the same name is ./NAME. */
static bool expose_group(struct run *run, const char *name)
{
    const int group = socket_group_find(name);

    if (group >= 0)
        run->exposed_groups |= UINT32_C(1) << group;
    return group >= 0;
}

/* A bare word that names no file was probably meant for a service. */
static bool is_unknown_service(const char *word, const char *directory, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", directory ? directory : ".", word);
    char names[256] = "";

    if (strpbrk(word, "/.*?[~") || !path || access(path, F_OK) == 0)
        return false;
    for (size_t i = 0; socket_group_at(i); i++)
        if (socket_group_at(i)->name)
            snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
                     names[0] ? ", " : "", socket_group_at(i)->name);
    error_set(error, 0, "cannot expose %s: it is no file, and none of the services %s", word,
              names);
    return true;
}

static int add_exposed(struct run *run, const char *argument, const struct path_origin *origin,
                       struct error *error)
{
    AUTO_FREE char *real = realpath(argument, NULL);
    const int status = real || strchr(argument, '*') ? 0 : last_error();

    if (status < 0)
        return is_unknown_service(argument, origin->directory, error)
                   ? status
                   : error_system(error, status, "cannot expose %s", argument);
    return add_argument(&run->exposed, real ? real : argument, origin, error);
}

static int add_listed_exposed(struct run *run, const char *written,
                              const struct path_origin *origin, struct error *error)
{
    struct error warning;

    if (is_unknown_service(written, origin->directory, &warning))
        warn(warning.text);
    return add_listed(&run->exposed, &(struct path_list){.items = &written, .count = 1}, origin,
                      error);
}

/* Leaving a path out matters if it was to be written, or would be so by a path above it. */
static void warn_of_missing(const struct allowlist *allowlist, const char *written,
                            const struct string_list *patterns, bool is_for_writing)
{
    bool matters = is_for_writing;
    struct error warning;

    for (size_t i = 0; i < patterns->count; i++)
        matters |= allowlist_lets_write(allowlist, patterns->items[i]);
    error_set(&warning, 0, "filesystem_policy leaves out %s, which is missing or behind a link; %s",
              written, is_for_writing ? "make it before the run" : "the command can make it");
    if (matters)
        warn(warning.text);
}

static int find_allowed(struct run *run, bool is_for_writing, const struct path_origin *origin,
                        struct error *error)
{
    const struct policy *policy = run->consumer.policy;
    const struct path_list *listed =
        is_for_writing ? &policy->files.read_write : &policy->files.read_only;
    struct string_list *paths =
        is_for_writing ? &run->allowlist.read_write : &run->allowlist.read_only;

    for (size_t i = 0; i < listed->count; i++) {
        CLEANUP(string_list_release) struct string_list patterns = {0};
        const size_t before = paths->count;
        int status = path_patterns_add(&patterns, listed->items[i], origin);

        for (size_t home = 0; status == 0 && home < patterns.count; home++)
            status = path_pattern_find(patterns.items[home], LINKS_TRUSTED, paths);
        if (status < 0)
            return path_pattern_refuse(listed->items[i], status, error);
        if (paths->count == before && policy->files.needs_all_paths)
            return error_set(error, -ENOENT,
                             "filesystem_policy names %s, which is missing, under hard_requirement",
                             listed->items[i]);
        if (paths->count == before)
            warn_of_missing(&run->allowlist, listed->items[i], &patterns, is_for_writing);
    }
    return 0;
}

static int list_allowed(struct run *run, const struct path_origin *origin, struct error *error)
{
    const struct policy *policy = run->consumer.policy;

    run->allowlist.is_enforced = policy->files.is_enforced;
    if (policy->files.include_workdir) {
        AUTO_FREE char *top = origin->directory ? realpath(origin->directory, NULL) : NULL;
        const int status = top ? string_list_add(&run->allowlist.read_write, "%s", top) : -ENOENT;

        if (status < 0)
            return error_system(error, status, "cannot allow the working directory");
    }

    const int status = find_allowed(run, true, origin, error);
    return status < 0 ? status : find_allowed(run, false, origin, error);
}

static void warn_of_exposed_login(const struct run *run, const struct secret *secret,
                                  const struct string_list *logins)
{
    struct error warning;

    for (size_t i = 0; i < logins->count; i++) {
        if (path_patterns_match(&run->exposed, logins->items[i]) == PATH_APART)
            continue;
        error_set(&warning, 0,
                  "the command could run %s, and so get the secret %s, since expose reaches %s",
                  secret->words[0], secret->name, logins->items[i]);
        warn(warning.text);
        return;
    }
}

/* A secret's command runs as the invoker, and in the working directory. */
static int hide_secrets(struct run *run, const char *directory, const char *here,
                        struct error *error)
{
    const struct policy *policy = run->consumer.policy;
    CLEANUP(string_list_release) struct string_list homes = {0};
    int status = list_homes(&run->invoker, &run->own_environment, &homes, error);

    for (size_t i = 0; status == 0 && i < policy->secret_count; i++) {
        const struct secret *secret = &policy->secrets[i];
        CLEANUP(string_list_release) struct string_list logins = {0};

        status = logins_list_paths(secret, &run->own_environment,
                                   &(struct path_origin){&homes, here, LINKS_ALL}, &logins);
        for (size_t j = 0; status == 0 && j < logins.count; j++)
            status = string_list_add(&run->hidden, "%s", logins.items[j]);
        if (status < 0)
            return error_system(error, status, "cannot hide the login of %s", secret->words[0]);
        warn_of_exposed_login(run, secret, &logins);
        status = add_listed(&run->hidden, &secret->hide,
                            &(struct path_origin){&homes, directory, LINKS_ALL}, error);
    }
    return status;
}

/* A project's policy means the same files from each of its folders, however it was named. */
static char *directory_of_policy(const char *policy)
{
    AUTO_FREE char *found = project_policy_find();
    const bool may_be_found = found && policy && strcmp(basename(policy), PROJECT_POLICY_NAME) == 0;
    AUTO_FREE char *named = may_be_found ? project_policy_locate(policy) : NULL;

    if (!named || strcmp(named, found) != 0)
        return getcwd(NULL, 0);
    return strndup(found, strlen(found) - strlen(PROJECT_POLICY_NAME));
}

void run_release_paths(struct run *run)
{
    allowlist_release(&run->allowlist);
    string_list_release(&run->homes);
    string_list_release(&run->hidden);
    string_list_release(&run->exposed);
    string_list_release(&run->writable);
}

int run_list_paths(struct run *run, struct error *error)
{
    const struct policy *policy = run->consumer.policy;
    const struct run_options *options = &run->options;
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *directory = directory_of_policy(options->policy);
    const struct path_origin typed = {&run->homes, here, LINKS_TRUSTED};
    const struct path_origin closing = {&run->homes, directory, LINKS_ALL};
    const struct path_origin opening = {&run->homes, directory, LINKS_TRUSTED};

    run_release_paths(run);

    int status = list_homes(run->user, &run->environment, &run->homes, error);

    if (status == 0)
        status = add_listed(&run->hidden, &policy->hide, &closing, error);
    for (size_t i = 0; status == 0 && i < policy->expose.count; i++)
        if (!expose_group(run, policy->expose.items[i]))
            status = add_listed_exposed(run, policy->expose.items[i], &opening, error);
    if (status == 0)
        status = add_listed(&run->writable, &policy->writable, &opening, error);
    for (size_t i = 0; status == 0 && i < options->expose_count; i++)
        if (!expose_group(run, options->exposes[i]))
            status = add_exposed(run, options->exposes[i], &typed, error);
    for (size_t i = 0; status == 0 && i < options->writable_count; i++)
        status = add_argument(&run->writable, options->writables[i], &typed, error);
    if (status == 0)
        status = hide_secrets(run, directory, here, error);
    return status < 0 ? status : list_allowed(run, &opening, error);
}
