#include "integrations/systemd/dropin.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "integrations/systemd/name.h"
#include "integrations/systemd/unit_store.h"
#include "pki/system_store.h"
#include "util/paths.h"
#include "util/text.h"

/* All of it is covered, since a cover on the socket alone goes when systemd-resolved restarts. */
#define RESOLVED "/run/systemd/resolve"

/* systemd skips a unit quietly if a condition cannot be run. The assertion makes that an error. */
#define TEMPLATE                                                                                   \
    "# %s\n"                                                                                       \
    "[Unit]\n"                                                                                     \
    "Wants=" DAEMON_UNIT "\n"                                                                      \
    "After=" DAEMON_UNIT "\n"                                                                      \
    "AssertFileIsExecutable=%s\n"                                                                  \
    "\n"                                                                                           \
    "[Service]\n"                                                                                  \
    "ExecCondition=-+rm -f " UNIT_STORES "/%%n/" UNIT_VARIABLES "\n"                               \
    "ExecCondition=+%s attach %s --unit %%n %s--starting\n"                                        \
    "EnvironmentFile=-" UNIT_STORES "/%%n/" UNIT_VARIABLES "\n"                                    \
    "CapabilityBoundingSet=~CAP_SYS_ADMIN CAP_NET_ADMIN CAP_NET_RAW CAP_BPF CAP_SYS_PTRACE "       \
    "CAP_SYS_MODULE\n"                                                                             \
    "RestrictAddressFamilies=~AF_PACKET AF_XDP AF_VSOCK\n"                                         \
    "InaccessiblePaths=-" RUN_DIRECTORY " -/run/systemd/private -/run/nscd\n"                      \
    "InaccessiblePaths=-/run/docker.sock -/run/podman -/run/containerd -/run/crio\n"               \
    "TemporaryFileSystem=" RESOLVED ":ro\n"                                                        \
    "BindReadOnlyPaths=-" RESOLVED "/stub-resolv.conf -" RESOLVED "/resolv.conf\n"                 \
    "%s%s%s"

static bool is_literal(const char *word)
{
    return *word && !strpbrk(word, " \"'\\$%;") && !text_has_control(word, strlen(word));
}

static int compose(const char *program, const char *consumer, const struct unit *unit,
                   bool is_selected, struct bytes *text, struct error *error)
{
    char stores[1024] = "";
    char *data;

    for (size_t i = 0, size = 0; i < SYSTEM_STORE_COUNT; i++)
        size += (size_t)snprintf(stores + size, sizeof(stores) - size,
                                 "BindReadOnlyPaths=-" UNIT_STORES "/%%n/%zu:%s\n", i,
                                 system_store_folder(i));
    if (*program != '/' || !is_literal(program))
        return error_set(
            error, -EINVAL,
            "a unit cannot name the program \"%s\"; install peergate in a plainer path", program);
    if (*consumer == '-' || !is_literal(consumer))
        return error_set(error, -EINVAL, "\"%s\" is not the name of a consumer", consumer);

    const int size =
        asprintf(&data, TEMPLATE,
                 is_selected ? "Made by peergate-generator, from applies_to."
                             : "Written by `peergate attach`. `peergate detach --unit` removes it.",
                 program, program, consumer, is_selected ? "--selected " : "", stores,
                 unit->has_bus_name ? "" : "InaccessiblePaths=-/run/dbus\n",
                 unit->delegates ? "" : "ProtectControlGroups=yes\n");
    if (size < 0)
        return error_system(error, -ENOMEM, "cannot make the drop-in");
    *text = (struct bytes){.data = data, .size = (size_t)size};
    return 0;
}

int dropin_compose(const char *program, const char *consumer, const struct unit *unit,
                   struct bytes *text, struct error *error)
{
    return compose(program, consumer, unit, false, text, error);
}

int dropin_compose_selected(const char *program, const char *consumer, struct bytes *text,
                            struct error *error)
{
    return compose(program, consumer, &(struct unit){0}, true, text, error);
}

int dropin_lock(struct error *error)
{
    /* Where only root can open it, and so nobody else can hold it. */
    AUTO_CLOSE int folder = file_open_private_directory(AT_FDCWD, RUN_DIRECTORY);
    if (folder < 0)
        return error_system(error, folder, "cannot open " RUN_DIRECTORY);

    AUTO_CLOSE int fd = openat(folder, "units.lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_system(error, last_error(), "cannot lock " RUN_DIRECTORY "/units.lock");
    return take_fd(&fd);
}

static const char *path_of(const char *unit, const char *file, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, UNIT_FOLDER "/%s.d/%s", unit, file);
    return path;
}

bool dropin_exists(const char *unit)
{
    char path[PATH_MAX];

    return access(path_of(unit, DROPIN_NAME, path), F_OK) == 0;
}

static int write_in(const char *path, const struct bytes *text)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int status =
        folder < 0 ? last_error() : file_replace(folder, DROPIN_NAME, text->data, text->size);

    if (status < 0)
        return status;
    /* Were the file lost in a power cut, the unit would next start unconfined. */
    return fchmodat(folder, DROPIN_NAME, 0644, 0) < 0 || fsync(folder) < 0 ? last_error() : 0;
}

int dropin_write(const char *unit, const struct bytes *text, struct error *error)
{
    char folder[PATH_MAX];

    path_of(unit, "", folder);

    const int status =
        mkdir(folder, 0755) < 0 && errno != EEXIST ? last_error() : write_in(folder, text);
    if (status == 0)
        return 0;
    dropin_remove(unit, error);
    return error_system(error, status, "cannot write %s" DROPIN_NAME, folder);
}

int dropin_remove(const char *unit, struct error *error)
{
    char path[PATH_MAX];

    if (unlink(path_of(unit, DROPIN_NAME, path)) < 0 && errno != ENOENT)
        return error_system(error, last_error(), "cannot remove %s", path);
    rmdir(path_of(unit, "", path));
    return 0;
}
