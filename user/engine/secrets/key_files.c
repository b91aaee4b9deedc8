#include "engine/secrets/key_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "pki/intermediate.h"
#include "util/text.h"

enum {
    KEYRING_FILE_LIMIT = 64 << 20 /* the constraints list every inspected host */
};

struct place {
    char folder[PATH_MAX];
    char name[CONSUMER_SIZE + sizeof(KEY_SUFFIX)];
};

static struct place place_of(const char *state, const char *consumer)
{
    struct place place;

    snprintf(place.folder, sizeof(place.folder), "%s/" KEY_FOLDER, state);
    snprintf(place.name, sizeof(place.name), "%s" KEY_SUFFIX, consumer);
    return place;
}

static bool is_ours(int fd, mode_t closed)
{
    struct stat file;

    return fstat(fd, &file) == 0 && file.st_uid == geteuid() && !(file.st_mode & closed);
}

static int open_folder(const struct place *place, struct error *error)
{
    AUTO_CLOSE int folder = open(place->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return error_system(error, last_error(), "cannot open %s", place->folder);
    return is_ours(folder, S_IWGRP | S_IWOTH)
               ? take_fd(&folder)
               : error_set(error, -EPERM, "%s must be root's, with mode 0700", place->folder);
}

/* A file that was cut after a certificate reads as one with a chain. */
static bool is_intact(const struct keyring *keyring)
{
    for (size_t i = 0; i < keyring->count; i++)
        if (X509_verify(keyring->items[i].certificate, keyring->items[i].key) != 1)
            return false;
    return !keyring->chain;
}

int key_file_load(const char *state, const char *consumer, struct keyring *keyring,
                  struct error *error)
{
    const struct place place = place_of(state, consumer);
    CLEANUP(bytes_wipe) struct bytes text = {0};
    AUTO_CLOSE int folder = open_folder(&place, error);

    if (folder < 0)
        return folder;

    AUTO_CLOSE int file = openat(folder, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0 && !is_ours(file, S_IRWXG | S_IRWXO))
        return error_set(error, -EPERM, "%s/%s must be a file of root's, with mode 0600",
                         place.folder, place.name);

    int status = file < 0 ? last_error() : file_read_regular(file, KEYRING_FILE_LIMIT, &text);
    if (status < 0)
        return error_system(error, status, "cannot read %s/%s", place.folder, place.name);
    status = keyring_unpack(&text, keyring);
    if (status == 0 && is_intact(keyring))
        return 0;
    keyring_release(keyring);
    return error_set(error, -EBADMSG, "%s/%s %s", place.folder, place.name,
                     status == -EPROTO ? "has the format of a later release" : "is damaged");
}

int key_file_save(const char *state, const char *consumer, const struct keyring *keyring,
                  struct error *error)
{
    const struct place place = place_of(state, consumer);
    CLEANUP(bytes_wipe) struct bytes text = {0};

    if (mkdir(place.folder, 0700) < 0 && errno != EEXIST)
        return error_system(error, last_error(), "cannot make %s", place.folder);

    AUTO_CLOSE int folder = open_folder(&place, error);
    if (folder < 0)
        return folder;

    int status = keyring_pack(keyring, true, &text);
    if (status == 0)
        status = file_replace(folder, place.name, text.data, text.size);
    return status < 0 ? error_system(error, status, "cannot write %s/%s", place.folder, place.name)
                      : 0;
}

int key_file_remove(const char *state, const char *consumer, struct error *error)
{
    const struct place place = place_of(state, consumer);
    AUTO_CLOSE int folder = open(place.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || unlinkat(folder, place.name, 0) < 0)
        return error_system(error, last_error(), "cannot remove %s/%s", place.folder, place.name);
    fsync(folder);
    return 0;
}

struct reading {
    const char *path;
    bool is_key;
    struct bytes *text;
};

static int read_file(void *context, struct error *error)
{
    const struct reading *reading = context;
    AUTO_CLOSE int fd = open(reading->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return error_system(error, last_error(), "cannot read %s", reading->path);
    if (!S_ISREG(file.st_mode) || file.st_size > INTERMEDIATE_FILE_LIMIT)
        return error_set(error, -EINVAL, "%s is not a file of at most %d KiB", reading->path,
                         INTERMEDIATE_FILE_LIMIT >> 10);
    if (reading->is_key && (file.st_mode & (S_IROTH | S_IWOTH)))
        return error_set(error, -EPERM, "%s is open to every user; give it mode 0600",
                         reading->path);

    /* Into one buffer, since growing it would leave copies behind. */
    char *data = reading->text->data = calloc((size_t)file.st_size + 1, 1);
    const ssize_t size = data ? read(fd, data, (size_t)file.st_size) : -1;
    if (size < 0)
        return error_system(error, last_error(), "cannot read %s", reading->path);
    reading->text->size = (size_t)size;
    return 0;
}

static int read_as(const struct secret_owner *owner, struct reading reading, struct error *error)
{
    AUTO_FREE char *path = source_path(owner, reading.path);

    reading.path = path;
    return path ? account_act_as(owner->account, read_file, &reading, error)
                : error_system(error, -ENOMEM, "cannot read a file");
}

int key_file_read_given(const struct secret_owner *owner, const struct policy *policy,
                        struct keyring *keyring, struct error *error)
{
    CLEANUP(bytes_wipe) struct bytes certificates = {0};
    CLEANUP(bytes_wipe) struct bytes key = {0};
    struct error problem;
    char where[384];

    if (read_as(owner, (struct reading){policy->ca.cert, false, &certificates}, &problem) == 0 &&
        read_as(owner, (struct reading){policy->ca.key, true, &key}, &problem) == 0 &&
        intermediate_parse(policy, &certificates, &key, keyring, &problem) == 0)
        return 0;
    keyring_release(keyring);
    return error_set(error, -EINVAL, "%s: %s",
                     location_format(&policy->ca.where, where, sizeof(where)), problem.text);
}

int key_file_try_given(const struct secret_owner *owner, const struct policy *policy,
                       struct error *error)
{
    CLEANUP(bytes_wipe) struct bytes certificates = {0};
    CLEANUP(bytes_wipe) struct bytes key = {0};
    CLEANUP(keyring_release) struct keyring keyring = {0};
    int status = read_as(owner, (struct reading){policy->ca.cert, false, &certificates}, error);

    if (status == 0)
        status = intermediate_check_certificates(policy, &certificates, error);
    if (status < 0 && status != -EACCES)
        return status;

    const int key_status = read_as(owner, (struct reading){policy->ca.key, true, &key}, error);
    if (key_status < 0)
        return key_status;
    return status < 0 ? status : intermediate_parse(policy, &certificates, &key, &keyring, error);
}
