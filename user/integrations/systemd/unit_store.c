#include "integrations/systemd/unit_store.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "control/client.h"
#include "pki/store_bundle.h"

enum {
    OPEN_FOLDERS = 16
};

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file;
    (void)kind;
    (void)place;
    return remove(path);
}

static int copy_store(const char *stores, size_t index, const struct bytes *authority,
                      struct error *error)
{
    /* In our own view, systemd has mounted the copies of the last start. */
    AUTO_CLOSE int root = open("/proc/1/root", O_PATH | O_CLOEXEC);
    char path[PATH_MAX + 32];

    snprintf(path, sizeof(path), "%s/%zu", stores, index);

    AUTO_CLOSE int into = root < 0 ? last_error() : file_open_private_directory(AT_FDCWD, path);
    if (into < 0)
        return error_system(error, into, "cannot make %s", path);

    const int status = system_store_copy(index, root, authority, into, error);
    if (status == -ENOENT)
        rmdir(path);
    if (status == 0 && strcmp(system_store_folder(index), SYSTEM_HASHED_FOLDER) == 0)
        return store_bundle_add(root, into, authority, error);
    return status == -ENOENT ? 0 : status;
}

/* We have the unit's environment. The drop-in has removed the last file, which would outweigh it.
 */
static int write_variables(const char *stores, struct error *error)
{
    AUTO_CLOSE int folder = open(stores, O_DIRECTORY | O_CLOEXEC);
    char text[1024];
    size_t size = 0;

    if (faccessat(folder, "0/" SYSTEM_BUNDLES_NAME, F_OK, 0) < 0)
        return 0;
    for (const char *const *name = store_bundle_variables; *name; name++) {
        const char *own = getenv(*name);

        if (!own || strcmp(own, STORE_BUNDLE) == 0)
            size +=
                (size_t)snprintf(text + size, sizeof(text) - size, "%s=" STORE_BUNDLE "\n", *name);
    }

    const int status = file_replace_until_reboot(folder, UNIT_VARIABLES, text, size);
    return status < 0 ? error_system(error, status, "cannot write %s/" UNIT_VARIABLES, stores) : 0;
}

/* The command may also come before an ExecReload, while processes still use the copies. */
static bool is_current(const char *mark, const char *invocation)
{
    char found[64] = "";

    return invocation && readlink(mark, found, sizeof(found) - 1) > 0 &&
           strcmp(found, invocation) == 0;
}

int unit_store_renew(const char *unit, const char *consumer, struct error *error)
{
    CLEANUP(bytes_release) struct bytes authority = {0};
    const char *invocation = getenv("INVOCATION_ID");
    char stores[PATH_MAX];
    char mark[PATH_MAX];

    snprintf(stores, sizeof(stores), UNIT_STORES "/%s", unit);
    snprintf(mark, sizeof(mark), UNIT_STORES "/%s/invocation", unit);
    if (is_current(mark, invocation))
        return write_variables(stores, error);

    int status = control_get_authority(consumer, &authority, error);
    if (status == 0)
        nftw(stores, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (status < 0 || authority.size == 0)
        return status;
    mkdir(UNIT_STORES, 0700);
    mkdir(stores, 0700);
    for (size_t i = 0; status == 0 && i < SYSTEM_STORE_COUNT; i++)
        status = copy_store(stores, i, &authority, error);
    if (status == 0 && invocation && symlink(invocation, mark) < 0)
        return error_system(error, last_error(), "cannot make %s", mark);
    return status < 0 ? status : write_variables(stores, error);
}
