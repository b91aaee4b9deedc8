#include "commands/operate/events.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "audit/event.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define REPEAT_INTERVAL (10 * NS_PER_SECOND) /* a cause is not shown again for this long */

enum {
    SHOWN_CACHE_BYTES = 4 * 1024 * 1024
};

void event_output_release(struct event_output *output)
{
    cache_clear(&output->shown);
}

static void print_process(const struct audit_event *event)
{
    if (event->pid != 0)
        printf(" pid %" PRIu32, event->pid);
    if (event->cause.binary[0])
        printf(" %s", event->cause.binary);
    if (event->who.asker[0])
        printf(" %s", event->who.asker);
    if (event->cause.user[0])
        printf(" by %s", event->cause.user);
    if (event->count > 1)
        printf(" (%" PRIu64 " times)", event->count);
    putchar('\n');
}

static void print_record(const char *time, const struct audit_event *event)
{
    const struct cause *cause = &event->cause;
    char address[ADDRESS_TEXT_SIZE];

    printf("%s %s %s %s %s", time, cause->consumer, layer_name(cause->layer),
           verdict_name(cause->verdict), reason_text(cause->reason)->code);
    if (cause->host[0])
        printf(" %s", cause->host);
    if (cause->path[0])
        printf(" %s", cause->path);
    if (cause->has_address)
        printf(" %s", address_format(&cause->address, address));
    if (cause->protocol == PROTOCOL_ICMP)
        fputs(" icmp", stdout);
    else if (cause->port != 0)
        printf(" %u/%s", cause->port, protocol_name(cause->protocol));
    if (cause->method[0])
        printf(" %s", cause->method);
    print_process(event);
}

/* One cause is many events: A and AAAA, each search domain, each address, each retry. */
static bool is_new_cause(struct event_output *output, const struct cause *cause)
{
    const uint64_t now = clock_now();
    struct cause stem = *cause;
    char subject[SUBJECT_SIZE];

    if (cause->layer == LAYER_GRANT)
        return true;
    if ((cause->layer == LAYER_DNS && cause->verdict == VERDICT_ALLOW) || event_is_answer(cause))
        return false;
    for (size_t i = 0; cause->layer == LAYER_DNS && i < output->conf.search_count; i++) {
        const size_t length = resolv_conf_stem(&output->conf, i, cause->host);

        if (length > 0)
            stem.host[length] = '\0';
    }

    AUTO_FREE char *key =
        text_format("%s %d %d %s %s %s", cause->consumer, cause->verdict, cause->reason,
                    event_subject(&stem, subject, sizeof(subject)), cause->method, cause->binary);
    if (key && cache_get(&output->shown, key, now))
        return false;
    if (key)
        cache_put(&output->shown, key, NULL, strlen(key), now + REPEAT_INTERVAL);
    return true;
}

static void print_live(const struct event_output *output, const char *time,
                       const struct audit_event *event)
{
    static const char *const colours[] = {[VERDICT_ALLOW] = "\033[32m",
                                          [VERDICT_DENY] = "\033[1;31m",
                                          [VERDICT_AUDIT] = "\033[33m",
                                          [VERDICT_ERROR] = "\033[35m"};
    const struct cause *cause = &event->cause;
    const char *clock = strchr(time, 'T');
    char text[SUBJECT_SIZE];

    printf("%.8s %s %s%-5s%s %s%s%s", clock ? clock + 1 : time, cause->consumer,
           output->has_colour ? colours[cause->verdict] : "", verdict_name(cause->verdict),
           output->has_colour ? "\033[0m" : "",
           cause->layer == LAYER_DNS ? "lookup" : cause->method,
           cause->layer == LAYER_DNS || cause->method[0] ? " " : "",
           event_subject(cause, text, sizeof(text)));
    if (cause->host[0] && cause->has_address)
        printf(" at %s", address_format(&cause->address, text));
    if (cause->reason != REASON_ALLOWED)
        printf(" %s", reason_text(cause->reason)->code);
    print_process(event);
}

void event_output_print(void *context, const json_t *item)
{
    struct event_output *output = context;
    struct audit_event event;

    /* What this build cannot read, such as a newer daemon's reason, is shown as it came. */
    if (output->options.json || event_from_json(item, &event))
        json_print_line(item);
    else if (!output->options.follow)
        print_record(json_member(item, "time"), &event);
    else if (is_new_cause(output, &event.cause))
        print_live(output, json_member(item, "time"), &event);
    fflush(stdout);
}

void event_output_init(struct event_output *output, const struct operate_options *options)
{
    CLEANUP(bytes_release) struct bytes conf = {0};
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    *output = (struct event_output){.options = *options};
    cache_init(&output->shown, SHOWN_CACHE_BYTES, free);
    output->has_colour = isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) &&
                         !(terminal && strcmp(terminal, "dumb") == 0);
    if (file_read(AT_FDCWD, RESOLV_CONF_PATH, RESOLV_CONF_LIMIT, &conf) == 0)
        resolv_conf_parse(conf.data, &output->conf);
}

int operate_events(const struct operate_options *options, struct error *error)
{
    CLEANUP(event_output_release) struct event_output output = {0};

    event_output_init(&output, options);
    return instance_ask(options, instance_request(options, "events", NULL), event_output_print,
                        &output, error);
}
