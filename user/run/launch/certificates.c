#include "run/launch/certificates.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "pki/roots.h"
#include "pki/system_store.h"
#include "run/launch/nss.h"
#include "util/path_pattern.h"
#include "util/paths.h"

#define BUNDLE_FILE "ca-bundle.pem"
#define EXTRA_FILE  "ca.pem"
#define JAVA_FILE   "ca-bundle.jks"

#define JAVA_FORMAT                                                                                \
    " -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=changeit"

static const struct {
    const char *name;
    const char *file;
    bool only_if_set;
} variables[] = {
    {"AWS_CA_BUNDLE", BUNDLE_FILE, false},
    {"CARGO_HTTP_CAINFO", BUNDLE_FILE, false},
    {"CURL_CA_BUNDLE", BUNDLE_FILE, false},
    {"DENO_CERT", EXTRA_FILE, false},
    {"GIT_SSL_CAINFO", BUNDLE_FILE, true}, /* it would outweigh each http.sslCAInfo */
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", BUNDLE_FILE, false},
    {"NIX_SSL_CERT_FILE", BUNDLE_FILE, true},
    {"NODE_EXTRA_CA_CERTS", EXTRA_FILE, false},
    {"NPM_CONFIG_CAFILE", BUNDLE_FILE, false},
    {"npm_config_cafile", BUNDLE_FILE, true},
    {"PIP_CERT", BUNDLE_FILE, false},
    {"REQUESTS_CA_BUNDLE", BUNDLE_FILE, false},
    {"SSL_CERT_FILE", BUNDLE_FILE, false},
};

void certificates_keep_own(struct certificates *certificates, const struct string_list *environment)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *path = environment_get(environment, variables[i].name);

        if (path)
            own_roots_add_file(&certificates->own, path);
    }
    own_roots_add_settings(&certificates->own, environment);
}

static bool is_left_alone(const struct certificates *certificates, const char *store)
{
    return path_patterns_match(certificates->writable, store) >= PATH_MATCHES;
}

/* A sandbox inside usually has a /run of its own, and keeps the system store. */
static bool can_use_store(const struct certificates *certificates)
{
    struct stat store;

    return stat(SYSTEM_HASHED_FOLDER, &store) == 0 && S_ISDIR(store.st_mode) &&
           !is_left_alone(certificates, SYSTEM_HASHED_FOLDER) &&
           path_patterns_match(certificates->hidden, SYSTEM_HASHED_FOLDER) < PATH_MATCHES;
}

static int set_variables(const struct own_roots *own, const char *folder,
                         struct string_list *environment)
{
    char value[256];
    int status = 0;

    for (size_t i = 0; status == 0 && i < COUNT_OF(variables); i++) {
        snprintf(value, sizeof(value), "%s/%s", folder, variables[i].file);
        if (!variables[i].only_if_set || environment_get(environment, variables[i].name))
            status = environment_set(environment, variables[i].name, value);
    }

    /* git trusts this folder beside whichever file it was given. */
    if (status == 0 && !own->git_has_folder && !environment_get(environment, "GIT_SSL_CAPATH"))
        status = environment_set(environment, "GIT_SSL_CAPATH", SYSTEM_HASHED_FOLDER);
    snprintf(value, sizeof(value), "-Djavax.net.ssl.trustStore=%s/" JAVA_FILE "%s", folder,
             own->names_java_store ? JAVA_FORMAT : "");
    if (status == 0 && !own->java_store_is_shut)
        status = environment_add_java_options(environment, value);
    return status;
}

int certificates_complete(struct certificates *certificates, struct string_list *environment)
{
    struct own_roots *own = &certificates->own;

    if (roots_add(&certificates->extra, &own->common) < 0 ||
        roots_add(&certificates->extra, &certificates->authority) < 0 ||
        roots_add_system(&certificates->bundle) < 0 ||
        roots_add(&certificates->bundle, &certificates->extra) < 0 ||
        roots_add(&own->java, &certificates->bundle) < 0 ||
        roots_to_java(&own->java, &certificates->java) < 0)
        return -ENOMEM;
    /* No system store has our CA then, so git needs its variable. */
    if (certificates->folder)
        return environment_set(environment, "GIT_SSL_CAINFO", "") < 0
                   ? -ENOMEM
                   : set_variables(own, certificates->folder, environment);
    certificates->is_in_store = can_use_store(certificates);
    return set_variables(own, certificates->is_in_store ? SYSTEM_BUNDLES_FOLDER : RUN_DIRECTORY,
                         environment);
}

static int install(int folder, const char *name, const struct bytes *content)
{
    AUTO_CLOSE int fd =
        openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0444);

    return fd < 0 || fchmod(fd, 0444) < 0 ? last_error()
                                          : file_write_all(fd, content->data, content->size);
}

/* Into a folder on a mount of our own, which is made if it is missing. */
static int install_files(const struct certificates *certificates, int parent, const char *path,
                         struct error *error)
{
    AUTO_CLOSE int folder = mkdirat(parent, path, 0755) < 0 && errno != EEXIST
                                ? -1
                                : openat(parent, path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int status = folder < 0 || fchmod(folder, 0755) < 0 ? last_error() : 0;

    if (status == 0)
        status = install(folder, EXTRA_FILE, &certificates->extra);
    if (status == 0)
        status = install(folder, BUNDLE_FILE, &certificates->bundle);
    if (status == 0)
        status = install(folder, JAVA_FILE, &certificates->java);
    return status < 0 ? error_system(error, status, "cannot give the command its certificates") : 0;
}

int certificates_write(const struct certificates *certificates, struct error *error)
{
    return certificates->authority.size == 0
               ? 0
               : install_files(certificates, AT_FDCWD, certificates->folder, error);
}

static int cover_system_stores(const struct certificates *certificates, struct error *error)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    int status = 0;

    for (size_t i = 0; status == 0 && i < SYSTEM_STORE_COUNT; i++) {
        CLEANUP(store_mount_release) struct store_mount mount = {-1, -1};
        const char *store = system_store_folder(i);

        if (!is_left_alone(certificates, store))
            status = store_mount_prepare(i, root, &certificates->authority, &mount, error);
        if (status == 0 && certificates->is_in_store && strcmp(store, SYSTEM_HASHED_FOLDER) == 0)
            status = install_files(certificates, mount.copy, SYSTEM_BUNDLES_NAME, error);
        if (status == 0)
            status = store_mount_finish(&mount, error);
        if (status == 0)
            status = store_mount_attach(&mount, error);
    }
    return status;
}

int certificates_install(const struct certificates *certificates, const struct account *user,
                         const struct string_list *environment, struct error *error)
{
    if (certificates->authority.size == 0)
        return 0;

    /* The NSS database is there in either case. */
    int status = chmod(RUN_DIRECTORY, 0755) < 0
                     ? error_system(error, last_error(), "cannot give the command its certificates")
                     : 0;
    if (status == 0 && !certificates->is_in_store)
        status = install_files(certificates, AT_FDCWD, RUN_DIRECTORY, error);
    if (status == 0)
        status = cover_system_stores(certificates, error);

    /* That serves one program, and must not keep all others from running. */
    if (status == 0 && nss_install(&certificates->authority, user, environment, error) < 0)
        error_print(error, 0);
    return status;
}

void certificates_release(struct certificates *certificates)
{
    own_roots_release(&certificates->own);
    bytes_release(&certificates->authority);
    bytes_release(&certificates->extra);
    bytes_release(&certificates->bundle);
    bytes_release(&certificates->java);
}
