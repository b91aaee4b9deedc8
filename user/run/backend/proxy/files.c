#include "run/backend/proxy/files.h"

#include <elf.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "run/launch/environment.h"
#include "run/launch/own_sockets.h"
#include "run/paths.h"
#include "util/path_pattern.h"
#include "util/text.h"

#define APT_AS_ROOT "APT::Sandbox::User \"root\";"

enum {
    SETTINGS_LIMIT = 1024 * 1024
};

int proxy_files_open(struct proxy_files *files, struct run *run, struct error *error)
{
    if (!run->consumer.policy->has_ca && geteuid() != 0)
        return 0;
    text_copy(files->folder, sizeof(files->folder), "/tmp/peergate-run.XXXXXX");
    if (!mkdtemp(files->folder)) {
        files->folder[0] = '\0';
        return error_system(error, last_error(), "cannot make a folder in /tmp");
    }
    run->certificates.folder = files->folder;
    return 0;
}

/* Points a program's variable to a copy of its settings, with more at their end. */
static int extend_settings(const struct proxy_files *files, struct run *run, const char *variable,
                           const char *usual_path, const char *more)
{
    CLEANUP(bytes_release) struct bytes own = {0};
    const char *named = environment_get(&run->environment, variable);
    const char *source = named ? named : usual_path;
    AUTO_FREE char *path = more ? text_format("%s/%s", files->folder, variable) : NULL;
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444) : -1;
    AUTO_FREE char *real = source ? realpath(source, NULL) : NULL;

    if (real && path_patterns_match(&run->hidden, real) < PATH_MATCHES)
        file_read(AT_FDCWD, real, SETTINGS_LIMIT, &own);
    if (fd < 0 || dprintf(fd, "%s\n%s\n", own.data ? own.data : "", more) < 0)
        return last_error();
    return environment_set(&run->environment, variable, path);
}

/* These two read none of the variables for a CA, and apt would download as another user. */
static int configure_clients(const struct proxy_files *files, struct run *run)
{
    if (run->certificates.authority.size == 0)
        return files->folder[0] ? extend_settings(files, run, "APT_CONFIG", NULL, APT_AS_ROOT) : 0;

    const char *bundle = environment_get(&run->environment, "SSL_CERT_FILE");
    AUTO_FREE char *apt = text_format(APT_AS_ROOT " Acquire::https::CAInfo \"%s\";", bundle);
    AUTO_FREE char *wget = text_format("ca_certificate = %s", bundle);
    const int status = extend_settings(files, run, "APT_CONFIG", NULL, apt);

    return status < 0 ? status : extend_settings(files, run, "SYSTEM_WGETRC", "/etc/wgetrc", wget);
}

static bool is_program(const FTSENT *entry)
{
    char magic[SELFMAG];

    if (entry->fts_info != FTS_F || !(entry->fts_statp->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return false;

    AUTO_CLOSE int fd = open(entry->fts_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ||
           (read(fd, magic, sizeof(magic)) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0);
}

/* The kernel opens a program itself, where a script's interpreter must ask the supervisor. */
static int refuse_programs(const struct string_list *hidden, const struct string_list *exposed,
                           struct error *error)
{
    FTS *walk =
        hidden->count > 0 ? fts_open(hidden->items, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    int status = 0;

    if (!walk)
        return hidden->count > 0 ? error_system(error, last_error(), "cannot hide paths") : 0;
    for (const FTSENT *entry; status == 0 && (entry = fts_read(walk));)
        if (is_program(entry) && path_patterns_match(exposed, entry->fts_path) < PATH_MATCHES)
            status = error_set(error, -ENOTSUP,
                               "without mounts, peergate cannot enforce hide on the program %s, "
                               "unless that is exposed",
                               entry->fts_path);
    fts_close(walk);
    return status;
}

/* Any other failure comes up again at the start, and is reported there. */
const char *proxy_files_unmet(struct run *run, struct error *why)
{
    CLEANUP(string_list_release) struct string_list paths = {0};
    int status = run_list_paths(run, why);

    for (size_t i = 0; status >= 0 && i < run->hidden.count; i++)
        status = path_pattern_find(run->hidden.items[i], LINKS_ALL, &paths);
    return status >= 0 && refuse_programs(&paths, &run->exposed, why) < 0 ? "hide" : NULL;
}

/* All else that is covered by default is about sockets, and none of those can be reached. */
static bool has_content_to_hide(const struct run *run, const char *path)
{
    struct stat file;

    if (stat(path, &file) == 0 && S_ISSOCK(file.st_mode))
        return false;
    if (path_patterns_match(&run->hidden, path) >= PATH_MATCHES)
        return true;

    AUTO_CLOSEDIR DIR *keys =
        text_ends_with(path, "/private-keys-v1.d") ? file_list(AT_FDCWD, path) : NULL;
    return keys && file_next(keys);
}

static int list_covered(struct proxy_files *files, struct run *run)
{
    const struct covers *covers = &run->covers;
    int status = 0;

    for (size_t i = 0; status == 0 && i < covers->paths.count; i++) {
        const char *path = covers->paths.items[i];
        AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
        struct stat found;

        /* A socket that the command put into such a folder would pass for the service's. */
        if (fstat(file, &found) == 0 && S_ISDIR(found.st_mode))
            status = string_list_add(&run->protection.files, "%s", path);
        else if (!socket_is_abandoned(path, file))
            status = string_list_add(&run->protection.fixed, "%s", path);
        if (status == 0 && has_content_to_hide(run, path))
            status = string_list_add(&files->hidden, "%s", path);
    }
    for (size_t i = 0; status == 0 && i < covers->exposed.count; i++) {
        AUTO_FREE char *pattern = text_glob(covers->exposed.items[i], "");

        status = pattern ? string_list_add(&files->exposed, "%s", pattern) : -ENOMEM;
    }
    return status;
}

/* By the names that they were given too, under which they may be replaced. */
static int list_secrets(struct proxy_files *files, const struct run *run)
{
    const struct policy *policy = run->consumer.policy;
    int status = 0;

    for (size_t i = 0; status == 0 && i < policy->secret_count; i++) {
        const struct held_secret *held =
            vault_find(engine_vault(run->engine), policy, &policy->secrets[i]);

        if (held->source == SECRET_FILE && held->words.items[0][0] == '/')
            status = string_list_add(&files->hidden, "%s", held->words.items[0]);
    }
    if (status < 0 || !policy->ca.key)
        return status;

    AUTO_FREE char *key = source_path(&engine_vault(run->engine)->owner, policy->ca.key);
    return key ? string_list_add(&files->hidden, "%s", key) : -ENOMEM;
}

int proxy_files_complete(struct proxy_files *files, struct run *run, struct error *error)
{
    int status = list_covered(files, run);

    if (status == 0)
        status = list_secrets(files, run);
    if (status == 0 && files->folder[0])
        status = string_list_add(&run->protection.files, "%s", files->folder);
    if (status == 0)
        status = configure_clients(files, run);
    if (status < 0)
        return error_system(error, status, "cannot prepare the command's files");
    status = refuse_programs(&files->hidden, &files->exposed, error);
    return status < 0 ? status : certificates_write(&run->certificates, error);
}

void proxy_files_release(struct proxy_files *files)
{
    if (files->folder[0])
        file_remove_directory(AT_FDCWD, files->folder);
    string_list_release(&files->hidden);
    string_list_release(&files->exposed);
}
