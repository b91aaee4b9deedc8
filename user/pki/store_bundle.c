#include "pki/store_bundle.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "pki/roots.h"
#include "util/atomic_file.h"

#define USUAL_BUNDLE "ca-certificates.crt"

const char *const store_bundle_variables[] = {
    "DENO_CERT",           "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",       NULL};

static int write_bundle(int copy, const struct bytes *authority)
{
    CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_NONE;
    CLEANUP(bytes_release) struct bytes roots = {0};
    struct stat owner;

    if (fstatat(copy, ".", &owner, 0) < 0)
        return last_error();
    owner.st_mode = 0644;

    int status = roots_add_system(&roots);
    if (status == 0)
        status = roots_add(&roots, authority);
    if (status == 0)
        status = atomic_file_open_in(copy, USUAL_BUNDLE, &owner, &file);
    if (status == 0)
        status = file_write_all(file.fd, roots.data, roots.size);
    return status < 0 ? status : atomic_file_put_in_place(&file);
}

static int link_to(int copy, const char *bundle)
{
    AUTO_CLOSE int folder =
        mkdirat(copy, SYSTEM_BUNDLES_NAME, 0755) < 0 && errno != EEXIST
            ? -1
            : openat(copy, SYSTEM_BUNDLES_NAME, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (folder < 0 || fchmod(folder, 0755) < 0)
        return last_error();
    unlinkat(folder, STORE_BUNDLE_FILE, 0);
    return symlinkat(bundle, folder, STORE_BUNDLE_FILE) < 0 ? last_error() : 0;
}

int store_bundle_add(int root, int copy, const struct bytes *authority, struct error *error)
{
    AUTO_FREE char *bundle = system_store_find_bundle(root);
    int status = bundle ? 0 : write_bundle(copy, authority);

    if (status == 0)
        status = link_to(copy, bundle ? bundle : SYSTEM_HASHED_FOLDER "/" USUAL_BUNDLE);
    return status < 0 ? error_system(error, status, "cannot make " STORE_BUNDLE) : 0;
}
