#include "engine/workers/draining.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "engine/state/failures.h"
#include "engine/workers/sync.h"
#include "policy/load/pack.h"
#include "policy/load/presets.h"
#include "proto/json/value.h"
#include "util/digest.h"
#include "util/paths.h"
#include "util/text.h"

#define DRAINING_DIRECTORY RUN_DIRECTORY "/draining"
#define KILL_DELAY_NS      (5 * NS_PER_SECOND) /* after it should have ended by itself */

enum {
    CARD_FORMAT = 1,
    CARD_LIMIT = 1024 * 1024,
};

struct card {
    int format;
    int pid;
    json_int_t started; /* with the pid, it names the process for good */
    json_int_t ends;
    json_int_t dialect;
    json_int_t report_size;
    json_int_t policy;
    const char *consumer;
    json_t *cgroup_ids;
};

#define CARD_FIELDS(card, prefix)                                                                  \
    "format", prefix(card).format, "pid", prefix(card).pid, "started", prefix(card).started,       \
        "ends", prefix(card).ends, "dialect", prefix(card).dialect, "report_size",                 \
        prefix(card).report_size, "policy", prefix(card).policy, "consumer",                       \
        prefix(card).consumer, "cgroup_ids", prefix(card).cgroup_ids
#define CARD_LAYOUT "{si si sI sI sI sI sI ss so}"

/* Two builds understand each other's messages and reports if this is the same. */
static json_int_t own_dialect(void)
{
    const uint64_t sizes[] = {WORKER_PROTOCOL,
                              sizeof(struct worker_msg),
                              sizeof(struct worker_report),
                              sizeof(struct policy_source),
                              sizeof(struct host_grant),
                              MSG_PING,
                              REPORT_LOG};
    uint64_t hash = digest_quick(DIGEST_QUICK_START, sizes, sizeof(sizes));

    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        hash = digest_quick(hash, reason_text(reason)->code, strlen(reason_text(reason)->code));
    for (uint32_t i = 0; preset_at(i); i++)
        hash = digest_quick(hash, preset_at(i)->source, strlen(preset_at(i)->source));
    return (json_int_t)(hash >> 1);
}

static uint64_t add_files(uint64_t hash, struct policy_file_list files)
{
    for (size_t i = 0; i < files.count; i++)
        hash = digest_quick(hash, files.items[i].text, files.items[i].size);
    return hash;
}

/* Of all that a policy is made from, in no terms of one release. Only root writes any of it. */
static json_int_t digest_of(const struct consumer *consumer)
{
    CLEANUP(unpacked_source_release) struct unpacked_source unpacked = {0};
    const struct policy_source *source = &unpacked.source;
    const struct policy *policy = consumer->policy;

    if (policy_unpack(&consumer->packed, &unpacked) < 0)
        return (json_int_t)clock_now();

    uint64_t hash = digest_quick(DIGEST_QUICK_START, source->text, source->text_size);
    hash = add_files(add_files(hash, source->others), source->baseline);
    for (size_t i = 0; i < source->grant_count; i++) {
        const struct host_grant *grant = &source->grants[i];
        const int64_t terms[] = {grant->expires, grant->effect, grant->port};

        hash = digest_quick(hash, terms, sizeof(terms));
        hash = digest_quick(hash, grant->host, strlen(grant->host));
    }
    return (json_int_t)(digest_quick(hash, &policy->next_expiry, sizeof(policy->next_expiry)) >> 1);
}

static struct sockaddr_un path_of(pid_t pid, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), DRAINING_DIRECTORY "/%d.%s", pid, suffix);
    return address;
}

static void remove_card(pid_t pid)
{
    unlink(path_of(pid, "sock").sun_path);
    unlink(path_of(pid, "json").sun_path);
}

static int write_card(const struct gateway *gateway, int directory)
{
    json_auto_t *ids = json_array();
    char name[32];

    for (const struct attachment *at = NULL; (at = engine_next(gateway->engine, at));)
        if (at->consumer == gateway->consumer &&
            json_array_append_new(ids, json_integer((json_int_t)at->cgroup.id)) < 0)
            return -ENOMEM;

    const struct card card = {.format = CARD_FORMAT,
                              .pid = gateway->drain.pid,
                              .started = (json_int_t)worker_start_time(gateway->drain.pid),
                              .ends = (json_int_t)gateway->drain.ends,
                              .dialect = own_dialect(),
                              .report_size = sizeof(struct worker_report),
                              .policy = digest_of(gateway->consumer),
                              .consumer = gateway->consumer->policy->consumer,
                              .cgroup_ids = json_incref(ids)};
    json_auto_t *object = json_pack(CARD_LAYOUT, CARD_FIELDS(card, ));
    AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);

    snprintf(name, sizeof(name), "%d.json", card.pid);
    return text ? file_replace_until_reboot(directory, name, text, strlen(text)) : -ENOMEM;
}

static int prepare(struct gateway *gateway, pid_t pid)
{
    AUTO_CLOSE int directory = file_open_private_directory(AT_FDCWD, DRAINING_DIRECTORY);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const struct sockaddr_un address = path_of(pid, "sock");
    struct worker_msg msg;

    if (directory < 0)
        return directory;
    remove_card(pid);
    gateway->drain.pid = pid;
    gateway->drain.ends = clock_now() + DRAIN_LIMIT_NS;
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, 1) < 0)
        return last_error();

    const int status = write_card(gateway, directory);
    if (status < 0)
        return status;
    worker_msg_init(&msg, MSG_SUCCESSORS);
    worker_handle_send(gateway->worker, &msg, &(struct channel_fds){{fd}, 1});
    gateway->state = GATEWAY_DRAINING;
    return 0;
}

void draining_prepare(struct engine *engine)
{
    EACH_GATEWAY(at, engine) {
        const pid_t pid = worker_handle_status(at->worker).pid;

        worker_handle_stop_replacing(at->worker);
        if (at->state == GATEWAY_SERVING && pid != 0)
            failure_report(engine, NULL, prepare(at, pid), "let a gateway drain");
        if (at->state != GATEWAY_DRAINING)
            worker_handle_kill(at->worker, "its daemon ends");
    }
}

void draining_let_go(struct engine *engine)
{
    EACH_GATEWAY(at, engine)
        if (!worker_handle_let_go(at->worker) && at->drain.pid != 0)
            remove_card(at->drain.pid);
}

/* The first of the card's attachments that is still its consumer's, or NULL. */
static const struct attachment *find_attachment(const struct engine *engine,
                                                const struct card *card)
{
    for (size_t i = 0; i < json_array_size(card->cgroup_ids); i++) {
        const struct attachment *at =
            engine_find(engine, (uint64_t)json_integer_value(json_array_get(card->cgroup_ids, i)));

        if (at && strcmp(at->consumer->policy->consumer, card->consumer) == 0)
            return at;
    }
    return NULL;
}

static void take_over(struct gateway *gateway, const struct card *card)
{
    for (size_t i = 0; i < json_array_size(card->cgroup_ids); i++) {
        const uint64_t id = (uint64_t)json_integer_value(json_array_get(card->cgroup_ids, i));
        const struct attachment *at = engine_find(gateway->engine, id);

        if (!at || at->consumer != gateway->consumer)
            worker_sync_drop(gateway, id, !at);
        else if (set_add(&gateway->drain.cgroup_ids, &id, sizeof(id)) < 0)
            worker_handle_kill(gateway->worker, "memory is short");
    }
    if (card->dialect == own_dialect() || card->policy != digest_of(gateway->consumer))
        worker_sync_draining(gateway);
}

/* Returns false if nothing is left of it. */
static bool adopt(struct engine *engine, const struct card *card)
{
    const struct attachment *attachment = find_attachment(engine, card);
    const struct sockaddr_un address = path_of(card->pid, "sock");
    struct worker_process process;

    if (worker_find(card->pid, (uint64_t)card->started, &process) < 0) {
        fprintf(stderr,
                "peergate: a gateway of %s has drained while no daemon ran, so its last events "
                "are lost\n",
                card->consumer);
        return false;
    }

    struct gateway *gateway = attachment && card->format == CARD_FORMAT && card->report_size > 0 &&
                                      worker_connect(&address, &process) == 0
                                  ? gateway_new(engine, attachment->consumer)
                                  : NULL;
    if (!gateway) {
        log_info("drain_refused consumer=%s pid=%d", card->consumer, card->pid);
        worker_kill(&process);
        return false;
    }

    const struct foreign_worker foreign = {(size_t)card->report_size, attachment->cgroup.id};
    gateway->state = GATEWAY_DRAINING;
    gateway->drain.pid = card->pid;
    gateway->drain.ends = (uint64_t)card->ends;
    worker_handle_adopt(gateway->worker, &process,
                        card->dialect == own_dialect() ? NULL : &foreign);
    log_info("draining consumer=%s pid=%d", card->consumer, card->pid);
    take_over(gateway, card);
    return true;
}

void draining_adopt(struct engine *engine)
{
    AUTO_CLOSEDIR DIR *directory = file_list(AT_FDCWD, DRAINING_DIRECTORY);

    for (const struct dirent *entry; directory && (entry = file_next(directory));) {
        CLEANUP(bytes_release) struct bytes text = {0};
        struct card card;

        if (!text_ends_with(entry->d_name, ".json") ||
            file_read(dirfd(directory), entry->d_name, CARD_LIMIT, &text) < 0)
            continue;

        json_auto_t *object = json_loadb(text.data, text.size, 0, NULL);
        if (json_unpack(object, CARD_LAYOUT, CARD_FIELDS(card, &)) < 0)
            unlinkat(dirfd(directory), entry->d_name, 0);
        else if (!adopt(engine, &card))
            remove_card(card.pid);
    }
}

void draining_sweep(struct engine *engine)
{
    for (struct gateway *at = LIST_FIRST(&engine->gateways.list), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at->drain.pid != 0 && clock_now() > at->drain.ends + KILL_DELAY_NS)
            worker_handle_kill(at->worker, "its time to drain is up");
        if (at->state == GATEWAY_SERVING || !worker_handle_is_over(at->worker))
            continue;
        if (at->drain.pid != 0)
            remove_card(at->drain.pid);
        gateway_free(at);
    }
}
