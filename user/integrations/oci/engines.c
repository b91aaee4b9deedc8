#include "integrations/oci/engines.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "integrations/oci/bundle.h"
#include "proto/json/value.h"
#include "util/text.h"

#define DOCKER_CONFIG "/etc/docker/daemon.json"
#define HOOK_FOLDER   "/usr/share/containers/oci/hooks.d"

static bool is_installed(const char *program)
{
    char pattern[64];
    glob_t found;

    snprintf(pattern, sizeof(pattern), "/{usr,usr/local,snap}/{bin,sbin}/%s", program);

    const bool exists = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

static bool docker_is_set_up(void)
{
    json_auto_t *config = json_load_file(DOCKER_CONFIG, 0, NULL);
    const json_t *runtime = json_object_get(json_object_get(config, "runtimes"),
                                            json_member(config, "default-runtime"));

    return text_ends_with(json_member(runtime, "path"), "peergate-oci-runtime");
}

/* Of the files that set `hooks_dir`, the last one counts. */
static bool podman_is_set_up(void)
{
    json_auto_t *hook = json_load_file(HOOK_FOLDER "/peergate.json", 0, NULL);
    bool reads_ours = true;
    glob_t files;

    glob("/{usr/share,etc}/containers/containers.conf{,.d/*.conf}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        CLEANUP(bytes_release) struct bytes text = {0};

        file_read(AT_FDCWD, files.gl_pathv[i], OCI_JSON_LIMIT, &text);
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
            if (text_starts_with(line + strspn(line, " \t"), "hooks_dir"))
                reads_ours = strstr(line, HOOK_FOLDER) || (rest && !strchr(line, ']') &&
                                                           strstr(strsep(&rest, "]"), HOOK_FOLDER));
    }
    globfree(&files);
    return reads_ours && json_is_true(json_object_get(json_object_get(hook, "when"), "always"));
}

int engines_check(struct error *error)
{
    if (is_installed("dockerd") && !docker_is_set_up())
        return error_set(error, -EINVAL,
                         "Docker would start containers past it; make peergate-oci-runtime the "
                         "default-runtime in " DOCKER_CONFIG ", and reload Docker");
    if (is_installed("podman") && !podman_is_set_up())
        return error_set(
            error, -EINVAL,
            "Podman would start containers past it; install peergate.json in " HOOK_FOLDER
            ", and keep that folder in any hooks_dir of containers.conf");
    return 0;
}
