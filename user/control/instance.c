#include "control/instance.h"

#include <string.h>

int instance_find_consumer(const struct instance *instance, const char *name,
                           struct consumer **consumer, struct error *error)
{
    for (size_t i = 0; i < instance->consumer_count; i++) {
        *consumer = instance->consumers[i];
        if (strcmp((*consumer)->policy->consumer, name) == 0 || (instance->is_run && !name[0]))
            return 0;
    }
    return error_set(error, -ENOENT, "there is no consumer '%.100s'", name);
}

struct search {
    const struct consumer *consumer;
    char cgroup[PATH_MAX];
    bool is_inside;
};

static void note_attachment(const struct attachment_status *attachment, void *context)
{
    struct search *search = context;

    search->is_inside |= attachment->consumer == search->consumer &&
                         cgroup_holds(attachment->cgroup, search->cgroup);
}

int instance_check_outsider(const struct instance *instance, const struct control_call *call,
                            const struct consumer *consumer, struct error *error)
{
    const struct ucred peer = control_peer(call);
    struct search search = {.consumer = consumer};

    /* Root may call from where our pids mean nothing. No workload of ours is there. */
    if (peer.pid == 0 && peer.uid == 0)
        return 0;
    if (peer.pid == 0 ||
        (!instance->is_workload && cgroup_path_of(peer.pid, search.cgroup, error) < 0))
        return error_set(error, -EPERM, "cannot tell whether the caller is a workload");
    if (instance->is_workload)
        search.is_inside = instance->is_workload(instance->context, peer.pid);
    else
        engine_each_attachment(instance->engine, note_attachment, &search);
    return search.is_inside
               ? error_set(error, -EPERM, "a workload cannot do that; try peergate request")
               : 0;
}

int instance_check_held_back(const struct instance *instance, const struct consumer *consumer,
                             struct error *error)
{
    const char *name = consumer->policy->consumer;
    const char *problem = json_string_value(json_object_get(instance->problems, name));

    return problem ? error_set(error, -EAGAIN, "%s is held back until you mend this and reload: %s",
                               name, problem)
                   : 0;
}

int instance_check_kept(const struct instance *instance, const struct consumer *consumer,
                        struct error *error)
{
    const char *name = consumer->policy->consumer;
    const char *problem = json_string_value(json_object_get(instance->kept, name));

    return problem
               ? error_set(error, -ESTALE,
                           "%s keeps the policy last in force until you mend this and reload: %s",
                           name, problem)
               : 0;
}

int instance_check_loaded(const struct instance *instance, const struct consumer *consumer,
                          struct error *error)
{
    const struct policy *policy = consumer->policy;
    const char *problem =
        policy->ca.cert ? keyrings_problem(engine_keyrings(instance->engine), policy->consumer)
                        : NULL;
    int status = instance_check_held_back(instance, consumer, error);

    if (status == 0)
        status = instance_check_kept(instance, consumer, error);
    if (status == 0 && problem)
        status = error_set(error, -ENOKEY,
                           "inspected connections of %s fail until you mend this and reload: %s",
                           policy->consumer, problem);
    return status;
}

int instance_check_secrets(const struct instance *instance, const struct consumer *consumer,
                           struct error *error)
{
    const struct held_secret *held =
        vault_find_missing(engine_vault(instance->engine), consumer->policy);

    return held
               ? error_set(error, -ENOKEY, "requests that need the secret %s of %s are refused: %s",
                           held->name, held->consumer, held->problem.text)
               : 0;
}
