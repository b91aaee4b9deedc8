#include "audit/ocsf.h"

#include <string.h>

#include "util/clock.h"
#include "util/macros.h"

#define OCSF_VERSION "1.8.0"

/* The schema's numbers. */
enum ocsf_class {
    CLASS_BASE_EVENT = 0,
    CLASS_FILE_ACTIVITY = 1001,
    CLASS_NETWORK_ACTIVITY = 4001,
    CLASS_HTTP_ACTIVITY = 4002,
    CLASS_DNS_ACTIVITY = 4003,
};

enum {
    UNKNOWN = 0,
    OTHER = 99,
    NETWORK_OPEN = 1,
    NETWORK_FAIL = 4,
    NETWORK_REFUSE = 5,
    DNS_QUERY = 1,
    FILE_UPDATE = 3,
    INBOUND = 1,
    OUTBOUND = 2,
};

static const struct {
    int action;
    int disposition;
    int severity;
} outcomes[] = {
    [VERDICT_ALLOW] = {1, 1, 1},  /* allowed, allowed, informational */
    [VERDICT_DENY] = {2, 2, 3},   /* denied, blocked, medium */
    [VERDICT_AUDIT] = {3, 17, 2}, /* observed, logged, low */
    [VERDICT_ERROR] = {0, 27, 2}, /* unknown, error, low */
};

static int http_activity(const char *method)
{
    static const char *const methods[] = {"CONNECT", "DELETE", "GET",   "HEAD", "OPTIONS",
                                          "POST",    "PUT",    "TRACE", "PATCH"};

    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(method, methods[i]) == 0)
            return (int)i + 1;
    return OTHER;
}

/* The schema has no room for traffic without a peer, nor for a request without a method. */
static enum ocsf_class class_of(const struct cause *cause)
{
    if (cause->layer == LAYER_FILE)
        return CLASS_FILE_ACTIVITY;
    if (cause->layer == LAYER_GRANT || (!cause->host[0] && !cause->has_address))
        return CLASS_BASE_EVENT;
    if (cause->layer == LAYER_DNS && cause->host[0])
        return CLASS_DNS_ACTIVITY;
    return cause->method[0] ? CLASS_HTTP_ACTIVITY : CLASS_NETWORK_ACTIVITY;
}

static int activity_of(const struct cause *cause)
{
    switch (class_of(cause)) {
    case CLASS_FILE_ACTIVITY:
        return FILE_UPDATE;
    case CLASS_DNS_ACTIVITY:
        return DNS_QUERY;
    case CLASS_HTTP_ACTIVITY:
        return http_activity(cause->method);
    case CLASS_NETWORK_ACTIVITY:
        return cause->verdict == VERDICT_DENY    ? NETWORK_REFUSE
               : cause->verdict == VERDICT_ERROR ? NETWORK_FAIL
                                                 : NETWORK_OPEN;
    case CLASS_BASE_EVENT:
        break;
    }
    return OTHER;
}

/* {"KEY": own[FIELD]}, or NULL if that is missing. */
static json_t *wrap(const char *key, const json_t *own, const char *field)
{
    return json_pack("{sO}", key, json_object_get(own, field));
}

static json_t *actor_of(const struct audit_event *event, const json_t *own)
{
    json_t *container =
        json_pack("{sO sO* so*}", "uid", json_object_get(own, "container"), "name",
                  json_object_get(own, "container_name"), "image", wrap("uid", own, "image"));
    json_t *process = json_pack("{sO sO* so*}", "pid", json_object_get(own, "pid"), "path",
                                json_object_get(own, "binary"), "container", container);
    json_t *user = event->who.has_uid ? json_pack("{so}", "uid", json_sprintf("%u", event->who.uid))
                                      : wrap("name", own, "user");

    return json_pack("{ss so* so*}", "app_name", event->cause.consumer, "process", process, "user",
                     user);
}

static json_t *traffic_of(const struct cause *cause, const json_t *own, const char *host_name)
{
    json_t *host = json_object_get(own, "host");
    const bool is_inbound = cause->reason == REASON_INBOUND_FORBIDDEN;
    json_t *here = json_pack("{ss}", "hostname", host_name);

    if (class_of(cause) == CLASS_DNS_ACTIVITY)
        return json_pack("{so so}", "src_endpoint", here, "query", wrap("hostname", own, "host"));

    json_t *peer = json_pack("{sO* sO* sO*}", "hostname", host, "ip",
                             json_object_get(own, "address"), "port", json_object_get(own, "port"));
    json_t *request =
        cause->method[0]
            ? json_pack(
                  "{ss* so*}", "http_method",
                  http_activity(cause->method) == OTHER ? NULL : cause->method, "url",
                  json_pack("{sO sO*}", "path", json_object_get(own, "path"), "hostname", host))
            : NULL;
    return json_pack("{so so s{si sO*} so*}", "src_endpoint", is_inbound ? peer : here,
                     "dst_endpoint", is_inbound ? here : peer, "connection_info", "direction_id",
                     is_inbound ? INBOUND : OUTBOUND, "protocol_name",
                     json_object_get(own, "protocol"), "http_request", request);
}

json_t *ocsf_from_event(const struct audit_event *event, const char *host_name)
{
    const struct cause *cause = &event->cause;
    const int class = (int)class_of(cause);
    const int activity = activity_of(cause);
    json_auto_t *own = event_to_json(event);
    json_t *object = json_pack(
        "{sI si si si si si si si ss sI s{ss s{ss ss ss} s[sss]} s{si ss} s{ss} so* so}", "time",
        (json_int_t)(event_wall_time(event) / NS_PER_MS), "category_uid", class / 1000, "class_uid",
        class, "activity_id", activity, "type_uid", class * 100 + activity, "severity_id",
        outcomes[cause->verdict].severity, "action_id", outcomes[cause->verdict].action,
        "disposition_id", outcomes[cause->verdict].disposition, "status_code",
        reason_text(cause->reason)->code, "count", (json_int_t)event->count, "metadata", "version",
        OCSF_VERSION, "product", "name", "peergate", "vendor_name", "peergate", "version",
        PEERGATE_VERSION, "profiles", "container", "host", "security_control", "device", "type_id",
        UNKNOWN, "hostname", host_name, "policy", "name", cause->consumer, "firewall_rule",
        wrap("name", own, "rule"), "actor", actor_of(event, own));

    if (activity == OTHER)
        json_object_set_new(
            object, "activity_name",
            json_string(cause->method[0] ? cause->method : layer_name(cause->layer)));
    if (class == CLASS_FILE_ACTIVITY)
        json_object_set_new(object, "file",
                            json_pack("{ss ss si}", "name", basename(cause->path), "path",
                                      cause->path, "type_id", UNKNOWN));
    else if (class != CLASS_BASE_EVENT)
        json_object_update_new(object, traffic_of(cause, own, host_name));
    json_object_set(object, "unmapped", own);
    return object;
}

const json_t *ocsf_unwrap(const json_t *line)
{
    return json_object_get(line, "class_uid") ? json_object_get(line, "unmapped") : line;
}
