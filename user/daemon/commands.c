#include "daemon/commands.h"

#include <fcntl.h>
#include <string.h>

#include "control/dry_run.h"
#include "daemon/reload.h"
#include "net/netns.h"
#include "proto/dns/hosts.h"

static uint64_t cgroup_id_of(const json_t *request)
{
    return (uint64_t)json_integer_value(json_object_get(request, "cgroup_id"));
}

static int find_consumer(const struct daemon *daemon, const json_t *request,
                         struct consumer **consumer, struct error *error)
{
    *consumer = consumer_list_find(&daemon->consumers, json_member(request, "consumer"));
    if (!*consumer)
        return error_set(error, -ENOENT,
                         "there is no consumer '%.100s'; add its file to %s, and reload",
                         json_member(request, "consumer"), daemon->options.policy_directory);
    return instance_check_held_back(&daemon->commands.instance, *consumer, error);
}

static int open_target(const json_t *request, struct cgroup *cgroup, struct error *error)
{
    const int status = cgroup_open(json_member(request, "cgroup"), cgroup, error);

    if (status == 0 && cgroup->id != cgroup_id_of(request))
        return error_set(error, -ESTALE, "for the daemon, %s is another cgroup", cgroup->path);
    return status;
}

static bool is_same(const struct bytes *one, const struct bytes *other)
{
    return one->size == other->size &&
           (one->size == 0 || memcmp(one->data, other->data, one->size) == 0);
}

static bool is_hosts_own(const struct bytes *content, const char *path, size_t limit)
{
    CLEANUP(bytes_release) struct bytes own = {0};

    file_read(AT_FDCWD, path, limit, &own);
    return is_same(&own, content);
}

/* A workload with the host's files, in the host's namespace, follows the host as it changes. */
static int read_name_service(const struct daemon *daemon, const json_t *request, pid_t pid,
                             struct name_service *names, struct error *error)
{
    ino_t inode = 0;

    if (pid == 0)
        return 0;

    AUTO_CLOSE int netns = netns_open(pid, &inode);
    if (netns < 0)
        return error_set(error, -ESRCH, "there is no process %d", pid);
    if ((inode != engine_status(daemon->engine).netns &&
         netns_cookie(netns, &names->netns_cookie) < 0) ||
        json_to_bytes(json_object_get(request, "resolv_conf"), &names->files.resolv_conf) < 0 ||
        json_to_bytes(json_object_get(request, "hosts"), &names->files.hosts) < 0)
        return error_set(error, -EPROTO, "cannot take over the name service of process %d", pid);

    names->has_host_servers =
        is_hosts_own(&names->files.resolv_conf, RESOLV_CONF_PATH, RESOLV_CONF_LIMIT);
    names->is_own = names->netns_cookie != 0 || !names->has_host_servers ||
                    !is_hosts_own(&names->files.hosts, HOSTS_PATH, HOSTS_LIMIT);
    if (!names->is_own)
        name_files_release(&names->files);
    return 0;
}

static void forget_unless_attached(const struct daemon *daemon, uint64_t cgroup_id)
{
    struct attachment_status attachment;

    if (!engine_get_attachment(daemon->engine, cgroup_id, &attachment))
        store_forget_attachment(&daemon->store, cgroup_id);
}

/* The hooks stay on if this fails, until the runtime has removed what it could not start. */
static int check_packet_sockets(const struct task *task, struct error *error)
{
    const struct daemon *daemon = task->context;
    struct error cause;

    if (!json_is_true(json_object_get(task->request, "packet_sockets")) ||
        engine_check_links(daemon->engine, task->key, &cause) == 0)
        return 0;
    return error_set(error, -EPERM, "the container has CAP_NET_RAW, and %s; drop that capability",
                     cause.text);
}

static void on_attached(void *context, int status, const struct error *error)
{
    struct task *task = context;
    const struct daemon *daemon = task->context;
    struct error refusal;

    forget_unless_attached(daemon, task->key);
    if (status == 0 && (status = check_packet_sockets(task, &refusal)) < 0)
        error = &refusal;

    /* At a start, the only process there is the runtime's, and shows nothing of the workload. */
    if (status == 0 && !json_is_true(json_object_get(task->request, "starting")))
        engine_report_gaps(daemon->engine, task->key,
                           &(struct warning_sink){control_warn, task->call});
    task_end(task, status, error);
}

/* The record comes first: if we are killed half way, the next daemon completes the attachment. */
static int store_and_attach(struct task *task, struct attach_plan *plan, struct error *error)
{
    struct daemon *daemon = task->context;
    int status = daemon->consumers_are_stored
                     ? 0
                     : store_save_policies(&daemon->store, &daemon->consumers, error);

    daemon->consumers_are_stored = status == 0;
    if (status == 0)
        status = store_save_attachment(&daemon->store, plan, error);
    if (status == 0)
        status = engine_attach(daemon->engine, plan, (struct completion){on_attached, task}, error);
    if (status < 0)
        forget_unless_attached(daemon, task->key);
    return task_await(status);
}

static bool keeps_name_service(const json_t *request, const struct name_service *old,
                               const struct name_service *new)
{
    return old->netns_cookie == new->netns_cookie &&
           (!json_is_true(json_object_get(request, "renew_names")) ||
            (old->is_own ==
                 new->is_own &&is_same(&old->files.resolv_conf, &new->files.resolv_conf) &&
             is_same(&old->files.hosts, &new->files.hosts)));
}

static int start_attach(struct task *task, struct error *error)
{
    CLEANUP(attach_plan_release) struct attach_plan plan = ATTACH_PLAN_NONE;
    const struct daemon *daemon = task->context;
    const json_t *request = task->request;
    struct attachment_status existing;
    int status = find_consumer(daemon, request, &plan.consumer, error);

    store_read_container(request, &plan.container);
    plan.starting = json_is_true(json_object_get(request, "starting"));
    if (status == 0)
        status = open_target(request, &plan.cgroup, error);
    if (status == 0)
        status = cgroup_check_attachable(&plan.cgroup, error);
    if (status < 0)
        return status;

    const bool exists = engine_get_attachment(daemon->engine, plan.cgroup.id, &existing);
    const bool is_same_consumer = exists && existing.consumer == plan.consumer;
    const bool replaces = json_is_true(json_object_get(request, "replaces"));

    if (is_same_consumer && replaces && !plan.starting)
        return 0;
    if (exists && !replaces && !(plan.starting && is_same_consumer))
        return error_set(error, -EEXIST, "%s is attached already, to %s; detach it first",
                         plan.cgroup.path, existing.consumer->policy->consumer);

    const pid_t pid = (pid_t)json_integer_value(json_object_get(request, "pid"));
    plan.user_namespace = pid == 0 ? 0 : namespace_inode(pid, "user");

    if (instance_check_secrets(&daemon->commands.instance, plan.consumer, error) < 0)
        control_warn(task->call, error->text);

    /* A cgroup may outlive its workload, and the next one start in a new network namespace. */
    status = read_name_service(daemon, request, pid, &plan.names, error);
    if (status < 0)
        return status;
    if (is_same_consumer && keeps_name_service(request, existing.names, &plan.names))
        return check_packet_sockets(task, error);
    return store_and_attach(task, &plan, error);
}

/* The record goes last: if we are killed half way, the next daemon restores the hooks. */
static void on_detached(void *context, int status, const struct error *error)
{
    struct task *task = context;
    const struct daemon *daemon = task->context;

    if (status == 0)
        store_forget_attachment(&daemon->store, task->key);
    task_end(task, status, error);
}

static int start_detach(struct task *task, struct error *error)
{
    CLEANUP(cgroup_close) struct cgroup cgroup = CGROUP_NONE;
    const struct daemon *daemon = task->context;
    int status = open_target(task->request, &cgroup, error);

    if (status == 0)
        status =
            engine_detach(daemon->engine, &cgroup, (struct completion){on_detached, task}, error);
    return task_await(status);
}

int commands_answer(void *context, struct control_call *call, const json_t *request,
                    struct error *error)
{
    struct daemon *daemon = context;
    struct tasks *tasks = &daemon->commands.tasks;
    const char *command = json_member(request, "command");
    struct consumer *consumer;

    if (strcmp(command, "attach") == 0)
        return tasks_add(tasks, cgroup_id_of(request), call, request, start_attach, daemon, error);
    if (strcmp(command, "detach") == 0)
        return tasks_add(tasks, cgroup_id_of(request), call, request, start_detach, daemon, error);
    if (strcmp(command, "consumer") == 0)
        return find_consumer(daemon, request, &consumer, error);
    if (strcmp(command, "reload") == 0 || dry_run_is_asked(request))
        return daemon_reload(daemon, call, request, error);
    return -EOPNOTSUPP;
}
