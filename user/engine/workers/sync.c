#include "engine/workers/sync.h"

#include <fcntl.h>
#include <string.h>

#include "pki/roots.h"
#include "util/set.h"
#include "util/text.h"

#define AUTO_FDS CLEANUP(channel_fds_release) struct channel_fds

/* The watchdog ends the wait for a worker that hangs. This is for one that skips the reply. */
#define COMMIT_TIMEOUT_NS (600 * NS_PER_SECOND)
#define DRAIN_DEADLINE_NS (60 * NS_PER_SECOND)

enum {
    DRAIN_TIMEOUT_MS = 10000
};

static void add_packed(struct channel_fds *fds, const struct bytes *content)
{
    fds->items[fds->count++] = channel_pack(content->data, content->size);
}

static void add_copy(struct channel_fds *fds, int fd)
{
    fds->items[fds->count++] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool is_running(const struct worker_handle *worker)
{
    return worker_handle_status(worker).pid != 0;
}

static void send_own_addresses(const struct engine *engine, struct worker_handle *worker)
{
    const struct address_list *own = &engine->own;
    AUTO_FDS fds = {{channel_pack(own->items, own->count * sizeof(struct address))}, 1};
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_OWN_ADDRESSES);
    worker_handle_send(worker, &msg, &fds);
}

void worker_sync_own_addresses(const struct engine *engine)
{
    send_own_addresses(engine, engine->resolver);
    send_own_addresses(engine, engine->gateway);
}

static void send_secret(const struct engine *engine, const struct consumer *consumer,
                        const struct held_secret *secret)
{
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_SECRET);
    msg.secret.policy_id = (uintptr_t)consumer;
    msg.secret.id = secret->id;
    msg.secret.is_stale = secret->failures > 0;
    if (secret->value.data)
        add_packed(&fds, &secret->value);
    worker_handle_send(engine->gateway, &msg, &fds);
}

void worker_sync_secret(const struct engine *engine, const struct held_secret *secret)
{
    const struct attachment *at = engine_next(engine, NULL);

    while (at && strcmp(at->consumer->policy->consumer, secret->consumer) != 0)
        at = engine_next(engine, at);
    if (at)
        send_secret(engine, at->consumer, secret);
}

static void send_consumer(const struct engine *engine, struct worker_handle *worker,
                          const struct consumer *consumer)
{
    const struct policy *policy = consumer->policy;
    const struct keyring *keyring = keyrings_find(&engine->keyrings, policy->consumer);
    CLEANUP(bytes_wipe) struct bytes keys = {0};
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    if (!is_running(worker))
        return;
    worker_msg_init(&msg, MSG_POLICY);
    msg.policy.id = (uintptr_t)consumer;
    add_packed(&fds, &consumer->packed);
    if (worker == engine->gateway && keyring && keyring_pack(keyring, true, &keys) == 0)
        add_packed(&fds, &keys);
    worker_handle_send(worker, &msg, &fds);

    for (size_t i = 0; worker == engine->gateway && i < policy->secret_count; i++) {
        const struct held_secret *secret = vault_find(&engine->vault, policy, &policy->secrets[i]);

        if (secret)
            send_secret(engine, consumer, secret);
    }
}

void worker_sync_consumer(const struct engine *engine, const struct consumer *consumer)
{
    send_consumer(engine, engine->resolver, consumer);
    send_consumer(engine, engine->gateway, consumer);
}

void worker_sync_keyring(const struct engine *engine, const char *consumer)
{
    const struct attachment *at = engine_next(engine, NULL);

    while (at && strcmp(at->consumer->policy->consumer, consumer) != 0)
        at = engine_next(engine, at);
    if (at)
        send_consumer(engine, engine->gateway, at->consumer);
}

void worker_sync_candidate(const struct engine *engine, const struct consumer *consumer)
{
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    if (!is_running(engine->gateway))
        return;
    worker_msg_init(&msg, MSG_CANDIDATE);
    msg.policy.id = (uintptr_t)consumer;
    add_packed(&fds, &consumer->candidate->packed);
    worker_handle_send(engine->gateway, &msg, &fds);
}

static void send_network(struct worker_handle *worker, const struct worker_msg *msg,
                         const struct name_files *files, const struct netns_listeners *upstream)
{
    AUTO_FDS fds = {0};

    if (!is_running(worker))
        return;
    add_packed(&fds, &files->resolv_conf);
    add_packed(&fds, &files->hosts);
    if (upstream)
        add_copy(&fds, upstream->netns);
    worker_handle_send(worker, msg, &fds);
}

static void send_host_files(const struct engine *engine, struct worker_handle *worker)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_NETWORK);
    msg.network.id = HOST_NETWORK;
    msg.network.dns = engine->options.dns;
    send_network(worker, &msg, &engine->host.files, NULL);
}

void worker_sync_host_files(const struct engine *engine)
{
    send_host_files(engine, engine->resolver);
    send_host_files(engine, engine->gateway);
}

static void send_own_network(struct worker_handle *worker, const struct attachment *attachment)
{
    const struct name_service *names = &attachment->names;
    struct worker_msg msg;

    if (!names->is_own)
        return;
    worker_msg_init(&msg, MSG_NETWORK);
    msg.network.id = attachment->cgroup.id;
    msg.network.is_foreign = names->netns_cookie != 0;
    if (names->has_host_servers)
        msg.network.dns = attachment->engine->options.dns;
    send_network(worker, &msg, &names->files,
                 attachment_find_netns(attachment, names->netns_cookie));
}

void worker_sync_own_network(const struct attachment *attachment)
{
    send_own_network(attachment->engine->resolver, attachment);
    send_own_network(attachment->engine->gateway, attachment);
}

/* `kind` is MSG_ATTACH or MSG_DETACH. */
static void send_attachment(struct worker_handle *worker, const struct attachment *attachment,
                            enum worker_msg_kind kind)
{
    struct worker_msg msg;

    if (kind == MSG_ATTACH)
        send_own_network(worker, attachment);
    worker_msg_init(&msg, kind);
    msg.attachment.cgroup_id = attachment->cgroup.id;
    msg.attachment.policy_id = (uintptr_t)attachment->consumer;
    msg.attachment.network_id = attachment->names.is_own ? attachment->cgroup.id : HOST_NETWORK;

    const struct channel_fds fds = {{attachment->cgroup.fd},
                                    kind == MSG_ATTACH && worker == attachment->engine->gateway &&
                                        !attachment->relay};
    worker_handle_send(worker, &msg, &fds);
}

void worker_sync_attachment(const struct attachment *attachment)
{
    send_attachment(attachment->engine->resolver, attachment, MSG_ATTACH);
    send_attachment(attachment->engine->gateway, attachment, MSG_ATTACH);
}

void worker_sync_detach(const struct attachment *attachment)
{
    send_attachment(attachment->engine->resolver, attachment, MSG_DETACH);
    send_attachment(attachment->engine->gateway, attachment, MSG_DETACH);
}

void worker_sync_nesting(const struct attachment *attachment)
{
    struct worker_msg msg;

    if (!attachment->outer)
        return;
    worker_msg_init(&msg, MSG_NEST);
    msg.nest.cgroup_id = attachment->cgroup.id;
    msg.nest.outer_cgroup_id = attachment->outer->cgroup.id;
    worker_handle_send(attachment->engine->resolver, &msg, NULL);
}

/* Without `sockets`, it closes them. */
static void send_listeners(struct worker_handle *worker, const struct attachment *attachment,
                           const struct netns_listeners *served, const struct channel_fds *sockets)
{
    struct channel_fds fds = sockets ? *sockets : (struct channel_fds){0};
    struct worker_msg msg;

    worker_msg_init(&msg, sockets ? MSG_LISTEN : MSG_UNLISTEN);
    msg.listeners.cgroup_id = attachment->cgroup.id;
    msg.listeners.netns_cookie = served->cookie;

    /* The gateway connects from the namespace that its client is in. */
    msg.listeners.has_netns =
        sockets && worker == attachment->engine->gateway && served->netns >= 0;
    if (msg.listeners.has_netns)
        fds.items[fds.count++] = served->netns;
    worker_handle_send(worker, &msg, &fds);
}

void worker_sync_listeners(const struct attachment *attachment,
                           const struct netns_listeners *served, bool is_open)
{
    const struct engine *engine = attachment->engine;

    if (served->cookie == attachment->names.netns_cookie)
        worker_sync_own_network(attachment);
    send_listeners(engine->resolver, attachment, served, is_open ? &served->listeners : NULL);
    if (!is_open)
        send_listeners(engine->gateway, attachment, served, NULL);
}

void worker_sync_gateway_listeners(const struct attachment *attachment,
                                   const struct netns_listeners *served)
{
    if (served->gateway_listeners.count > 0)
        send_listeners(attachment->engine->gateway, attachment, served, &served->gateway_listeners);
}

static void send_relay(struct worker_handle *worker, const struct attachment *attachment)
{
    const struct relay_sockets *sockets = attachment->relay;
    struct worker_msg msg;

    for (size_t i = 0; sockets && i < sockets->count; i++) {
        if ((sockets->roles[i] == RELAY_DNS) != (worker == attachment->engine->resolver))
            continue;
        worker_msg_init(&msg, MSG_LISTEN);
        msg.listeners.cgroup_id = attachment->cgroup.id;
        msg.listeners.netns_cookie = i + 1;
        msg.listeners.role = sockets->roles[i];
        worker_handle_send(worker, &msg, &(struct channel_fds){{sockets->fds[i]}, 1});
    }
}

void worker_sync_relay(const struct attachment *attachment)
{
    send_relay(attachment->engine->resolver, attachment);
    send_relay(attachment->engine->gateway, attachment);
}

void worker_sync_review(const struct engine *engine, struct worker_request *request)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_REVIEW);
    worker_handle_request(engine->gateway, &msg, COMMIT_TIMEOUT_NS, request);
}

void worker_sync_drain(const struct engine *engine, struct worker_request *request)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_DRAIN);
    msg.timeout_ms = DRAIN_TIMEOUT_MS;
    worker_handle_request(engine->gateway, &msg, DRAIN_DEADLINE_NS, request);
}

void worker_sync_renewal(const struct attachment *attachment, const char *name)
{
    struct worker_handle *resolver = attachment->engine->resolver;
    struct worker_msg msg;

    /* Workloads cause these, and must not fill the queue of a resolver that is busy. */
    if (worker_handle_is_behind(resolver))
        return;
    worker_msg_init(&msg, MSG_RENEW);
    msg.renew.cgroup_id = attachment->cgroup.id;
    text_copy(msg.renew.name, sizeof(msg.renew.name), name);
    worker_handle_send(resolver, &msg, NULL);
}

void worker_sync_answer(const struct engine *engine, const struct report_inquiry *inquiry,
                        const char *answer)
{
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    if (worker_handle_is_behind(engine->resolver))
        return;
    worker_msg_init(&msg, MSG_ANSWER);
    msg.answer = (struct msg_answer){inquiry->cgroup_id, inquiry->ticket};
    add_packed(&fds, &(struct bytes){(char *)answer, strlen(answer)});
    worker_handle_send(engine->resolver, &msg, &fds);
}

void worker_sync_resume(const struct engine *engine)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_RESUME);
    worker_handle_send(engine->resolver, &msg, NULL);
}

void worker_sync_reporting(const struct engine *engine)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_REPORTING);
    msg.set_up.report_allowed = engine->options.report_allowed;
    worker_handle_send(engine->resolver, &msg, NULL);
    worker_handle_send(engine->gateway, &msg, NULL);
}

static void send_set_up(const struct engine *engine, struct worker_handle *worker)
{
    const struct engine_options *options = &engine->options;
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_SET_UP);
    msg.set_up.capacity = options->sizes.approvals;
    msg.set_up.is_exclusive = options->sizes.attachments == 1;
    msg.set_up.report_allowed = options->report_allowed;
    msg.set_up.report_paths = options->report_paths;
    msg.set_up.log_level = log_level();
    engine->ops->share(engine, worker == engine->gateway, &fds);
    if (worker == engine->gateway && options->proxy_credentials)
        text_copy(msg.set_up.proxy_credentials, sizeof(msg.set_up.proxy_credentials),
                  options->proxy_credentials);
    worker_handle_send(worker, &msg, &fds);
}

static void send_roots(const struct engine *engine)
{
    CLEANUP(bytes_release) struct bytes roots = {0};
    AUTO_FDS fds = {0};
    struct worker_msg msg;

    if (!is_running(engine->gateway))
        return;
    worker_msg_init(&msg, MSG_ROOTS);
    roots_add_system(&roots);
    roots_add(&roots, &engine->options.upstream_roots);
    add_packed(&fds, &roots);
    worker_handle_send(engine->gateway, &msg, &fds);
}

void worker_sync_all(const struct engine *engine, struct worker_handle *worker)
{
    CLEANUP(set_release) struct set sent = {0};
    const bool is_resolver = worker == engine->resolver;

    send_set_up(engine, worker);
    if (!is_resolver && engine->needs_roots)
        send_roots(engine);
    send_own_addresses(engine, worker);
    send_host_files(engine, worker);
    for (const struct attachment *at = NULL; (at = engine_next(engine, at));) {
        const uintptr_t id = (uintptr_t)at->consumer;
        const struct netns_listeners *served;

        if (set_add(&sent, &id, sizeof(id)) != 0)
            send_consumer(engine, worker, at->consumer);
        send_attachment(worker, at, MSG_ATTACH);
        send_relay(worker, at);
        LIST_FOREACH(served, &at->namespaces, link) {
            if (is_resolver)
                send_listeners(worker, at, served, &served->listeners);
            else
                worker_sync_gateway_listeners(at, served);
        }
    }
    for (const struct attachment *at = NULL; is_resolver && (at = engine_next(engine, at));)
        worker_sync_nesting(at);
}

bool worker_sync_needs_gateway(const struct engine *engine, const struct policy *policy)
{
    return policy->has_gateway || engine->ops->is_relayed;
}

int worker_sync_prepare(struct engine *engine, const struct policy *policy, struct error *error)
{
    int status = keyrings_cover(&engine->keyrings, policy, error);

    if (status == 0 && policy->has_ca && !engine->needs_roots) {
        engine->needs_roots = true;
        send_roots(engine);
    }
    if (status < 0 || !policy->has_gateway || worker_handle_status(engine->gateway).is_wanted)
        return status;
    status = worker_handle_start(engine->gateway, error);
    if (status == 0)
        worker_sync_all(engine, engine->gateway);
    return status;
}

void worker_sync_commit(const struct engine *engine, struct worker_request *resolver,
                        struct worker_request *gateway)
{
    struct worker_msg msg;

    worker_msg_init(&msg, MSG_COMMIT);
    msg.commit.pause = engine->has_old_hooks;
    worker_handle_request(engine->resolver, &msg, COMMIT_TIMEOUT_NS, resolver);
    worker_handle_request(engine->gateway, &msg, COMMIT_TIMEOUT_NS, gateway);
}
