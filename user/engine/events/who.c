#include "engine/events/who.h"

#include <string.h>

#include "datapath/actors.h"
#include "util/text.h"

static void describe(const struct engine *engine, const struct actor_facts *facts,
                     struct audit_event *event)
{
    struct who *who = &event->who;
    const struct attachment *above = engine_find(engine, facts->attachment);

    who->has_uid = true;
    who->uid = facts->uid;
    if (!above)
        return;
    who_set_cgroup(who, above->cgroup.path, facts->cgroup);
    event->container = above->container;
}

void who_called(const struct engine *engine, uint32_t actor, struct audit_event *event)
{
    struct actor_facts facts;

    if (engine->datapath && actors_get(engine_maps(engine), actor, &facts) &&
        facts.pid == event->pid)
        describe(engine, &facts, event);
}

void who_asked(const struct engine *engine, const struct query_key *query,
               struct audit_event *event)
{
    struct actor_facts facts;

    if (!engine->datapath || query->listener_cookie == 0 ||
        !actors_get(engine_maps(engine), actors_find_asker(engine_maps(engine), query), &facts))
        return;
    describe(engine, &facts, event);
    event->pid = facts.pid;
    text_escape(facts.binary, strlen(facts.binary), event->who.asker, sizeof(event->who.asker));
}
