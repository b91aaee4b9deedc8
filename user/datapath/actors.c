#include "datapath/actors.h"

#include <bpf/bpf.h>
#include <string.h>

/* Turns "c\0b\0a\0" into "/a/b/c", which is as long. */
static void join_names(const struct actor *actor, size_t start, size_t end,
                       char path[ACTOR_PATH_SIZE])
{
    size_t left = start < end && end <= sizeof(actor->names) && actor->names[end - 1] == '\0'
                      ? end - start
                      : 0;

    path[left] = '\0';
    while (left > 0) {
        const char *name = actor->names + (end - left);
        const size_t length = strlen(name);

        left -= length + 1;
        path[left] = '/';
        memcpy(path + left + 1, name, length);
    }
}

bool actors_get(const struct datapath_maps *maps, uint32_t key, struct actor_facts *facts)
{
    struct actor actor;

    if (key == 0 || bpf_map_lookup_elem(maps->actors, &key, &actor) < 0 || actor.identity == 0)
        return false;
    facts->attachment = actor.attachment;
    facts->pid = actor.pid;
    facts->uid = actor.uid;
    join_names(&actor, 0, actor.cgroup_end, facts->cgroup);
    join_names(&actor, actor.binary_start, actor.binary_end, facts->binary);
    return true;
}

uint32_t actors_find_asker(const struct datapath_maps *maps, const struct query_key *query)
{
    struct asker asker;

    return bpf_map_lookup_elem(maps->askers, query, &asker) == 0 ? (uint32_t)asker.actor : 0;
}
