#include "control/authority.h"

#include "proto/json/value.h"

int authority_print(const struct instance *instance, struct control_call *call,
                    const json_t *request, struct error *error)
{
    struct keyrings *keyrings = engine_keyrings(instance->engine);
    const char *name = json_member(request, "operand");
    CLEANUP(bytes_release) struct bytes text = {0};
    struct consumer *found;

    if (instance_find_consumer(instance, name, &found, error) < 0)
        return -ENOENT;

    const struct policy *policy = found->policy;
    if (!policy->has_ca)
        return error_set(error, -ENOENT, "%s has neither l7 nor inference, and so no CA", name);
    if (keyrings_cover(keyrings, policy, error) < 0)
        return -ENOMEM;

    const struct keyring *keyring = keyrings_find(keyrings, policy->consumer);
    const char *problem = keyrings_problem(keyrings, policy->consumer);
    if (!keyring)
        return error_set(error, -EIO, "%s has no CA: %s", name, problem ? problem : "reload");
    if (problem)
        control_warn(call, problem);
    if (keyring_pack(keyring, false, &text) < 0)
        return error_system(error, -ENOMEM, "cannot write the certificate");
    control_say(call, json_pack("{ss}", "certificates", text.data));
    return 0;
}

struct stranding {
    const struct consumer *consumer;
    struct control_call *call;
};

static void warn_if_stranded(const struct attachment_status *attachment, void *context)
{
    const struct stranding *stranding = context;
    struct error warning;

    if (attachment->consumer != stranding->consumer || !attachment->must_restart)
        return;
    error_set(&warning, 0, "%s began before the CA that is left: give it that, and restart it",
              attachment->cgroup->path);
    control_warn(stranding->call, warning.text);
}

int authority_rotate(const struct instance *instance, struct control_call *call,
                     const json_t *request, struct error *error)
{
    const struct rotation rotation = {.adds = json_is_true(json_object_get(request, "rotate")),
                                      .retires = json_is_true(json_object_get(request, "retire"))};
    struct keyrings *keyrings = engine_keyrings(instance->engine);
    const char *name = json_member(request, "operand");
    struct consumer *found = NULL;

    if (instance->is_run)
        return error_set(error, -EINVAL, "a run's CA ends with the run");

    const bool is_known = instance_find_consumer(instance, name, &found, error) == 0;
    if (is_known && instance_check_held_back(instance, found, error) < 0)
        return -EINVAL;
    if (!rotation.adds && (!is_known || !found->policy->has_ca || found->policy->ca.cert))
        return keyrings_forget(keyrings, name, error);
    if (!is_known || !found->policy->has_ca)
        return authority_print(instance, call, request, error);
    if (found->policy->ca.cert)
        return error_set(error, -EINVAL, "%s signs with %s: replace that and its key, and reload",
                         name, found->policy->ca.cert);

    const int status = keyrings_rotate(keyrings, found->policy, rotation, error);
    if (rotation.retires)
        engine_each_attachment(instance->engine, warn_if_stranded,
                               &(struct stranding){found, call});
    return status < 0 ? status : authority_print(instance, call, request, error);
}
