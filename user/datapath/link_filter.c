#include "datapath/link_filter.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "links.skel.h"
#include "net/netns.h"

enum {
    FIRST_PRIORITY = 1,
    FIRST_HANDLE = 0x70670, /* any that no other program is likely to use; one for each side */
};

struct link_filter {
    struct links *links;
};

struct request {
    struct bpf_tc_hook hook;
    struct bpf_tc_opts filter;
};

static int load(struct links *links, const struct datapath_maps *maps)
{
    struct bpf_map *map;

    /* The headers that it shares with the hooks declare more maps than it uses. */
    bpf_object__for_each_map(map, links->obj)
        bpf_map__set_autocreate(map, bpf_map__is_internal(map) || map == links->maps.counters ||
                                         map == links->maps.events || map == links->maps.budgets);

    int status = bpf_map__reuse_fd(links->maps.counters, maps->counters);
    if (status == 0)
        status = bpf_map__reuse_fd(links->maps.events, maps->events);
    if (status == 0)
        status = bpf_map__reuse_fd(links->maps.budgets, maps->budgets);
    return status == 0 ? links__load(links) : status;
}

int link_filter_open(const struct datapath *datapath, struct link_filter **filter)
{
    *filter = calloc(1, sizeof(**filter));
    if (!*filter)
        return -ENOMEM;
    (*filter)->links = links__open();

    const int status =
        (*filter)->links ? load((*filter)->links, datapath_maps(datapath)) : last_error();
    if (status < 0)
        link_filter_close(take_pointer(filter));
    return status;
}

void link_filter_close(struct link_filter *filter)
{
    if (filter)
        links__destroy(filter->links);
    free(filter);
}

static struct request *describe(struct link_place place, struct request *request)
{
    /* libbpf insists that the padding is zero as well. */
    memset(request, 0, sizeof(*request));
    request->hook.sz = sizeof(request->hook);
    request->hook.ifindex = place.index;
    request->hook.attach_point = place.side == LINK_SENDING ? BPF_TC_EGRESS : BPF_TC_INGRESS;
    request->filter.sz = sizeof(request->filter);
    request->filter.priority = FIRST_PRIORITY;
    request->filter.handle = FIRST_HANDLE + place.side;
    return request;
}

static int attach(void *context)
{
    struct request *request = context;
    const int status = bpf_tc_hook_create(&request->hook);

    return status < 0 && status != -EEXIST ? status
                                           : bpf_tc_attach(&request->hook, &request->filter);
}

static int detach(void *context)
{
    const struct request *request = context;

    return bpf_tc_detach(&request->hook, &request->filter);
}

static int query(void *context)
{
    struct request *request = context;

    return bpf_tc_query(&request->hook, &request->filter);
}

int link_filter_attach(const struct link_filter *filter, struct link_place place)
{
    struct request request;

    describe(place, &request);
    request.filter.flags = BPF_TC_F_REPLACE;
    request.filter.prog_fd =
        bpf_program__fd(place.side == LINK_LOOPBACK ? filter->links->progs.pg_loopback
                                                    : filter->links->progs.pg_link);
    return netns_call(place.netns, attach, &request);
}

int link_filter_detach(struct link_place place)
{
    struct request request;
    const int status = netns_call(place.netns, detach, describe(place, &request));

    /* The link is gone, or has no qdisc or no filters at all. */
    return status == -ENODEV || status == -EINVAL ? -ENOENT : status;
}

bool link_filter_is_attached(struct link_place place)
{
    struct request request;

    if (netns_call(place.netns, query, describe(place, &request)) < 0)
        return false;
    if (place.side != LINK_SENDING)
        return true;

    /* A qdisc of the kind `ingress` takes a filter for either side, and runs it on its own. */
    describe(place, &request)->hook.attach_point = BPF_TC_INGRESS;
    return netns_call(place.netns, query, &request) < 0;
}
