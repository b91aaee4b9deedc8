#include <string.h>

#include "audit/ocsf.h"
#include "unit/audit/samples.h"

/* `expected` has the members to compare, with ' for ". */
static void expect_members(const struct audit_event *event, const char *expected)
{
    json_auto_t *line = ocsf_from_event(event, "node");
    json_auto_t *own = event_to_json(event);
    AUTO_FREE char *text = strdup(expected);
    AUTO_FREE char *shown = json_dumps(line, 0);
    const char *key;
    json_t *value;

    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';

    json_auto_t *members = json_loads(text, 0, NULL);
    cr_assert(members);
    json_object_foreach(members, key, value)
        cr_expect(json_equal(json_object_get(line, key), value), "%s in %s", key, shown);
    cr_expect_eq(json_object_size(ocsf_unwrap(line)), json_object_size(own));
    cr_expect_eq(ocsf_unwrap(own), own);
}

Test(ocsf, a_lookup_is_dns_activity_with_its_actor)
{
    struct audit_event event = refused_lookup(REASON_HOST_NOT_ALLOWED, "a.example");

    event.pid = 7;
    event.who = (struct who){.has_uid = true, .asker = "/bin/dig"};
    event.container = (struct container_names){"c0", "web", "nginx:1"};
    expect_members(
        &event,
        "{'category_uid':4, 'class_uid':4003, 'activity_id':1, 'type_uid':400301, 'severity_id':3,"
        "'action_id':2, 'disposition_id':2, 'status_code':'HOST_NOT_ALLOWED', 'count':1,"
        "'metadata':{'version':'1.8.0', 'profiles':['container','host','security_control'],"
        "'product':{'name':'peergate', 'vendor_name':'peergate', 'version':'" PEERGATE_VERSION
        "'}},"
        "'device':{'type_id':0, 'hostname':'node'}, 'src_endpoint':{'hostname':'node'},"
        "'query':{'hostname':'a.example'}, 'policy':{'name':'agent'},"
        "'actor':{'app_name':'agent', 'user':{'uid':'0'}, 'process':{'pid':7, 'path':'/bin/dig',"
        "'container':{'uid':'c0', 'name':'web', 'image':{'uid':'nginx:1'}}}}}");
}

Test(ocsf, the_class_follows_what_the_event_has)
{
    struct audit_event event = refused_connection(REASON_PORT_FORBIDDEN, "", "192.0.2.7",
                                                  (struct service){22, PROTOCOL_TCP});

    expect_members(&event, "{'type_uid':400105, 'dst_endpoint':{'ip':'192.0.2.7', 'port':22},"
                           "'connection_info':{'direction_id':2, 'protocol_name':'tcp'}}");
    event.cause.layer = LAYER_HTTP;
    strcpy(event.cause.method, "POST");
    strcpy(event.cause.path, "/a/b");
    expect_members(&event, "{'type_uid':400206,"
                           "'http_request':{'http_method':'POST', 'url':{'path':'/a/b'}}}");
    strcpy(event.cause.method, "PURGE");
    expect_members(&event, "{'type_uid':400299, 'activity_name':'PURGE',"
                           "'http_request':{'url':{'path':'/a/b'}}}");
    event.cause.layer = LAYER_FILE;
    expect_members(&event, "{'type_uid':100103, 'file':{'name':'b', 'path':'/a/b', 'type_id':0}}");
    event = refused_lookup(REASON_EVENTS_LOST, "");
    expect_members(&event, "{'category_uid':0, 'class_uid':0, 'type_uid':99}");
}
