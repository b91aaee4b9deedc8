#include "run/launch/withhold.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/wait.h>

#include "net/netns.h"
#include "run/launch/logins.h"
#include "run/launch/mount_tools.h"
#include "util/path_pattern.h"
#include "util/text.h"

#define PLACEHOLDER "peergate-placeholder"

enum {
    MIN_SEARCHED_LENGTH = 8 /* a shorter secret may be part of a variable by chance */
};

static bool holds(const char *item, const struct held_secret *secret)
{
    const size_t length = strcspn(item, "=");
    const char *value = item + length + (item[length] ? 1 : 0);
    const char *variable = secret->words.items[0];

    if (secret->source == SECRET_ENV && strlen(variable) == length &&
        strncmp(item, variable, length) == 0)
        return true;
    return secret->value.size >= MIN_SEARCHED_LENGTH && strstr(value, secret->value.data);
}

int withhold_variables(const struct vault *vault, const struct policy *policy,
                       struct string_list *environment)
{
    for (size_t i = 0; i < policy->secret_count; i++) {
        const struct secret *secret = &policy->secrets[i];
        const struct held_secret *held = vault_find(vault, policy, secret);

        for (char **item = environment->items; item && *item; item++) {
            if (!holds(*item, held) && !logins_include_variable(secret, *item))
                continue;

            char *replacement = text_format("%.*s=" PLACEHOLDER, (int)strcspn(*item, "="), *item);
            if (!replacement)
                return -ENOMEM;
            bytes_wipe(&(struct bytes){*item, strlen(*item)});
            *item = replacement;
        }
    }
    return 0;
}

int withhold_paths(const struct vault *vault, const struct policy *policy,
                   struct string_list *hidden)
{
    const struct path_origin origin = {.links = LINKS_ALL};
    int status = 0;

    for (size_t i = 0; status == 0 && i < policy->secret_count; i++) {
        const struct secret *secret = &policy->secrets[i];

        if (secret->source == SECRET_FILE)
            status = path_patterns_add_literal(
                hidden, vault_find(vault, policy, secret)->words.items[0], &origin);
    }
    if (status < 0 || !policy->ca.key)
        return status;

    AUTO_FREE char *key = source_path(&vault->owner, policy->ca.key);
    return key ? path_patterns_add_literal(hidden, key, &origin) : -ENOMEM;
}

int withhold_again(int mount_namespace, const struct held_secret *secret)
{
    if (mount_namespace < 0 || secret->source != SECRET_FILE)
        return 0;

    const pid_t child = fork();
    if (child == 0) {
        const char *path = secret->words.items[0];
        struct stat file;
        const int joined = namespace_join(mount_namespace);

        if (joined < 0)
            _exit(-joined);
        _exit(stat(path, &file) == 0 && S_ISREG(file.st_mode) ? -mount_cover(path) : 0);
    }

    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return last_error();

    /* A file that has gone again needs no cover. */
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return code == ENOENT ? 0 : -code;
}

static bool may(const char *path, int access)
{
    return faccessat(AT_FDCWD, path, access, AT_EACCESS) == 0;
}

static bool may_replace(const char *path, const struct string_list *writable)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *copy = strdup(path);
    const char *directory = copy ? dirname(copy) : ".";
    struct stat file;

    if (!real || path_patterns_match(writable, real) < PATH_MATCHES)
        return false;
    return may(path, W_OK) ||
           (may(directory, W_OK) && stat(directory, &file) == 0 && !(file.st_mode & S_ISVTX));
}

static void warn(const char *format, const char *first, const char *second)
{
    AUTO_FREE char *line =
        text_format("warning: the command could %s %s, and so get %s", format, first, second);

    text_print_line(stderr, "peergate: ", line ? line : format);
}

struct exposure {
    const struct policy *policy;
    const struct secret_owner *owner;
    const struct string_list *writable;
};

static void check_command(const struct secret *secret, const struct exposure *exposure)
{
    AUTO_FREE char *program = source_path(exposure->owner, secret->words[0]);
    AUTO_FREE char *gain = text_format("the secret %s; use --user, or its hide", secret->name);

    if (secret->source != SECRET_COMMAND || !program || !gain)
        return;

    /* What the PATH finds, anyone can run. */
    const bool is_path = strchr(program, '/') != NULL;
    if (is_path && may_replace(program, exposure->writable))
        warn("change or run", program, gain);
    else if (secret->hide.count == 0 && !logins_are_known(secret) &&
             (!is_path || may(program, X_OK)))
        warn("run", program, gain);
}

static int check_exposure(void *context, struct error *error)
{
    const struct exposure *exposure = context;
    const struct policy *policy = exposure->policy;

    (void)error;
    for (size_t i = 0; i < policy->secret_count; i++)
        check_command(&policy->secrets[i], exposure);
    for (size_t i = 0; policy->secret_count > 0 && i < policy->path_count; i++)
        if (may_replace(policy->paths[i], exposure->writable))
            warn("edit the policy", policy->paths[i], "its secrets at the next start");
    return 0;
}

void withhold_warn(const struct policy *policy, const struct account *user,
                   const struct secret_owner *owner, const struct string_list *writable)
{
    struct error ignored;

    account_act_as(user, check_exposure, &(struct exposure){policy, owner, writable}, &ignored);
}
