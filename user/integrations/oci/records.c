#include "integrations/oci/records.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "integrations/oci/bundle.h"
#include "proto/json/value.h"
#include "util/capture.h"
#include "util/text.h"

static const char *const drivers[] = {"overlay2", "overlay",        "btrfs",
                                      "zfs",      "fuse-overlayfs", "vfs"};

static json_t *load(const char *format, ...) PRINTF_LIKE(1);

static json_t *load(const char *format, ...)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    return file < 0 || file_read_regular(file, OCI_JSON_LIMIT, &text) < 0
               ? NULL
               : json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL);
}

static void set_text(json_t *record, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(record, key, json_text(text));
}

/* The engines write null for an empty map. */
static void set_map(json_t *record, const char *key, json_t *map)
{
    json_object_set_new(record, key, json_is_object(map) ? json_incref(map) : json_object());
}

static void add_image_name(json_t *record, const char *name)
{
    if (!json_object_get(record, "images"))
        json_object_set_new(record, "images", json_array());
    if (*name)
        json_array_append_new(json_object_get(record, "images"), json_text(name));
}

static json_t *labels_in(const json_t *object, const char *section)
{
    return json_object_get(json_object_get(object, section), "Labels");
}

/* With containerd's image store, Docker has neither file. */
static void read_docker_image(json_t *record, const char *storage, const json_t *container)
{
    const char *driver = json_member(container, "Driver");
    const char *digest = json_member(container, "Image");
    const char *typed = json_member(record, "image");
    const char *hex = digest + strcspn(digest, ":") + (strchr(digest, ':') != NULL);
    json_auto_t *index = load("%s/image/%s/repositories.json", storage, driver);
    json_auto_t *image = load("%s/image/%s/imagedb/content/sha256/%s", storage, driver, hex);
    const char *repository;
    const char *name;
    json_t *names;
    json_t *target;

    if (index || !(text_starts_with(digest, typed) || text_starts_with(hex, typed)))
        add_image_name(record, typed);
    json_object_foreach(json_object_get(index, "Repositories"), repository, names)
        json_object_foreach(names, name, target)
            if (json_equal(target, json_object_get(container, "Image")))
                add_image_name(record, name);
    if (image)
        set_map(record, "image_labels", labels_in(image, "config"));
}

static bool read_docker(json_t *record, const char *storage)
{
    json_auto_t *container =
        load("%s/containers/%s/config.v2.json", storage, json_member(record, "id"));
    const char *name = json_member(container, "Name");

    if (!container)
        return false;
    set_text(record, "engine", "docker");
    set_text(record, "name", name + (*name == '/'));
    set_text(record, "image", json_member(json_object_get(container, "Config"), "Image"));
    set_map(record, "labels", labels_in(container, "Config"));
    read_docker_image(record, storage, container);
    return true;
}

/* Takes the list, and returns a new reference. */
static json_t *take_entry(json_t *list, const char *id)
{
    json_auto_t *owned = list;

    for (size_t i = 0; i < json_array_size(owned); i++)
        if (strcmp(json_member(json_array_get(owned, i), "id"), id) == 0)
            return json_incref(json_array_get(owned, i));
    return NULL;
}

static void read_podman_image(json_t *record, const char *storage, const char *driver,
                              const char *id)
{
    json_auto_t *image = take_entry(load("%s/%s-images/images.json", storage, driver), id);
    json_auto_t *manifest = load("%s/%s-images/%s/manifest", storage, driver, id);
    const json_t *name;
    size_t i;

    add_image_name(record, json_member(record, "image"));
    json_array_foreach(json_object_get(image, "names"), i, name)
        add_image_name(record, json_is_string(name) ? json_string_value(name) : "");
    set_text(record, "image_id", id);
    set_map(record, "image_annotations", json_object_get(manifest, "annotations"));
}

static bool read_podman(json_t *record, const char *storage, const char *driver, const char *list)
{
    json_auto_t *container =
        take_entry(load("%s/%s-containers/%s", storage, driver, list), json_member(record, "id"));
    json_auto_t *metadata = json_loads(json_member(container, "metadata"), 0, NULL);

    /* CRI-O shares this storage, and names the pod. */
    if (!container || json_object_get(metadata, "pod-name"))
        return false;
    set_text(record, "engine", "podman");
    set_text(record, "name", json_member(metadata, "name"));
    set_text(record, "image", json_member(metadata, "image-name"));
    read_podman_image(record, storage, driver, json_member(container, "image"));
    return true;
}

static bool read_storage(json_t *record, const char *storage)
{
    bool is_found = read_docker(record, storage);

    for (size_t i = 0; !is_found && i < COUNT_OF(drivers); i++)
        is_found = read_podman(record, storage, drivers[i], "containers.json") ||
                   read_podman(record, storage, drivers[i], "volatile-containers.json");
    if (is_found)
        set_text(record, "storage", storage);
    return is_found;
}

static void read_kubernetes(json_t *record, const json_t *annotations)
{
    set_text(record, "name", json_member(annotations, "io.kubernetes.cri.container-name"));
    set_text(record, "name", json_member(annotations, "io.kubernetes.container.name"));
    set_text(record, "image", json_member(annotations, "io.kubernetes.cri.image-name"));
    set_text(record, "image", json_member(annotations, "io.kubernetes.cri-o.ImageName"));
    add_image_name(record, json_member(record, "image"));
    set_map(record, "labels", NULL);
}

/* From the top, since the storage holds what a container writes. Not in the likes of /tmp. */
static bool read_above(json_t *record, const char *inside)
{
    char folder[PATH_MAX];
    struct stat about;

    text_copy(folder, sizeof(folder), inside);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (stat(folder, &about) == 0 && !(about.st_mode & S_IWOTH) && read_storage(record, folder))
            return true;
        *slash = '/';
    }
    return false;
}

json_t *records_read(const char *id, const char *inside, const json_t *annotations)
{
    json_t *record = json_pack("{so}", "id", json_text(id));
    const bool is_engines =
        strlen(id) == CONTAINER_ID_LENGTH && !id[strspn(id, "0123456789abcdef")];

    if (!is_engines ||
        !(read_storage(record, "/var/lib/docker") ||
          read_storage(record, "/var/lib/containers/storage") || read_above(record, inside)))
        read_kubernetes(record, annotations);
    return record;
}

json_t *records_of_bundle(const char *id, const char *folder, const json_t *config)
{
    /* Podman's bundle lies in its storage, and its root need not. */
    const char *inside = text_ends_with(folder, "/userdata")
                             ? folder
                             : json_member(json_object_get(config, "root"), "path");

    json_t *record = records_read(id, inside, json_object_get(config, "annotations"));

    /* Docker has labels for it, which we have failed to find. */
    if (strstr(folder, "/moby/") && !json_object_get(record, "engine")) {
        json_object_del(record, "labels");
        json_object_del(record, "images");
    }
    return record;
}

bool records_await_labels(const json_t *record)
{
    return strcmp(json_member(record, "engine"), "podman") == 0 &&
           !json_object_get(record, "labels");
}

static int ask_podman(json_t *record, const char *kind, const char *id, const char *key,
                      struct error *error)
{
    const char *const argv[] = {"systemd-run",
                                "--quiet",
                                "--pipe",
                                "--wait",
                                "--collect",
                                "podman",
                                "--root",
                                json_member(record, "storage"),
                                kind,
                                "inspect",
                                "--format={{json .Config.Labels}}",
                                id,
                                NULL};
    CLEANUP(bytes_release) struct bytes output = {0};

    /* Podman writes to its storage even to answer, which the daemon's unit may not. */
    const bool is_sandboxed = faccessat(AT_FDCWD, json_member(record, "storage"), W_OK, 0) < 0;
    const int status = capture_output(is_sandboxed ? argv : argv + 5, &output, error);
    json_auto_t *labels = status < 0 ? NULL : json_loads(output.data, JSON_DECODE_ANY, NULL);

    if (!labels)
        return status < 0 ? status : error_set(error, -EPROTO, "podman did not list the labels");
    set_map(record, key, labels);
    return 0;
}

int records_ask_labels(json_t *record, struct error *error)
{
    const char *image = json_member(record, "image_id");
    int status = 0;

    if (*image)
        status = ask_podman(record, "image", image, "image_labels", error);
    else
        set_map(record, "image_labels", NULL);
    return status < 0 ? status
                      : ask_podman(record, "container", json_member(record, "id"), "labels", error);
}
