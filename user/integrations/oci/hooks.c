#include "integrations/oci/hooks.h"

#include <string.h>

#include "datapath/bypass.h"
#include "integrations/oci/edit.h"
#include "integrations/oci/privileges.h"
#include "proto/json/value.h"

#define STAGE "createRuntime"

/* Tells our entry from one that the engine or the user wrote, which is not ours to replace. */
#define MARK WRAPPER_VARIABLE "=oci-runtime"

enum {
    HOOK_TIMEOUT_SECONDS = 60
};

/* runc reads keys in any case, and would let such a twin override ours. */
static bool is_twin(const char *key, const char *name)
{
    return strcmp(key, name) != 0 && strcasecmp(key, name) == 0;
}

static bool is_ours(const json_t *entry)
{
    const char *first = json_string_value(json_array_get(json_object_get(entry, "env"), 0));

    return first && strcmp(first, MARK) == 0;
}

bool hooks_has_ours(const json_t *config)
{
    const json_t *entries = json_object_get(json_object_get(config, "hooks"), STAGE);

    for (size_t i = 0; i < json_array_size(entries); i++)
        if (is_ours(json_array_get(entries, i)))
            return true;
    return false;
}

static json_t *make_entry(const struct hook *hook)
{
    return json_pack("{s:s, s:[s,s,s*,s*], s:[s], s:i}", "path", hook->program, "args", "peergate",
                     "oci-hook", hook->consumer ? "--consumer" : NULL, hook->consumer, "env", MARK,
                     "timeout", HOOK_TIMEOUT_SECONDS);
}

static int add_entry(json_t *hooks, const struct hook *hook)
{
    const json_t *before = json_object_get(hooks, STAGE);
    json_auto_t *after = json_array();

    if (!json_is_object(hooks) || (before && !json_is_array(before) && !json_is_null(before)))
        return -EINVAL;
    for (void *stage = json_object_iter(hooks); stage; stage = json_object_iter_next(hooks, stage))
        if (is_twin(json_object_iter_key(stage), STAGE))
            return -EINVAL;

    for (size_t i = 0; i < json_array_size(before); i++) {
        json_t *entry = json_array_get(before, i);

        if (!is_ours(entry) && json_array_append(after, entry) < 0)
            return -ENOMEM;
    }
    if (json_array_append_new(after, make_entry(hook)) < 0)
        return -EILSEQ;
    return json_object_set(hooks, STAGE, after) < 0 ? -ENOMEM : 0;
}

static json_t *load_hooks(const struct bytes *config, struct span span)
{
    if (span.start == span.end || config->data[span.start] == 'n')
        return json_object(); /* absent, or null */
    return json_loadb(config->data + span.start, span.end - span.start, 0, NULL);
}

int hooks_add(const struct bytes *config, const struct hook *hook, struct bytes *result,
              struct error *error)
{
    struct span span = {0, config->size};
    int status = edit_find(config, "hooks", &span);
    json_auto_t *hooks = status < 0 ? NULL : load_hooks(config, span);

    if (status == 0)
        status = add_entry(hooks, hook);
    if (status == 0)
        status = edit_replace(config, span, "hooks", hooks, result);
    if (status == -EINVAL)
        return error_set(error, status,
                         "\"hooks\" in " CONFIG_NAME " is not as the OCI specification has it");
    return status < 0 ? error_system(error, status, "cannot add the hook to " CONFIG_NAME) : 0;
}

/* The BuildKit of Docker 20.10 shows a step all cgroups, and has no option against that. */
static bool is_build_step(const json_t *config)
{
    return strstr(json_member(json_object_get(config, "root"), "path"), "/buildkit/executor/");
}

int hooks_install(const struct bundle *bundle, const struct hook *hook, struct error *error)
{
    CLEANUP(bytes_release) struct bytes reduced = {0};
    CLEANUP(bytes_release) struct bytes isolated = {0};
    CLEANUP(bytes_release) struct bytes text = {0};
    int status = 0;

    if (privileges_of(json_object_get(bundle->config, "process")) & BYPASS_PACKET_SOCKETS)
        status = privileges_drop_net_raw(&bundle->text, OCI_CONFIG, &reduced, error);

    const struct bytes *config = reduced.data ? &reduced : &bundle->text;
    if (status == 0 && is_build_step(bundle->config))
        status = privileges_add_cgroup_namespace(config, bundle->config, &isolated, error);
    if (status == 0)
        status = hooks_add(isolated.data ? &isolated : config, hook, &text, error);
    if (!text.data || strcmp(text.data, bundle->text.data) == 0)
        return status;

    status = file_rewrite(bundle->fd, CONFIG_NAME, text.data, text.size);
    return status < 0 ? error_system(error, status, "cannot replace " CONFIG_NAME) : 0;
}
