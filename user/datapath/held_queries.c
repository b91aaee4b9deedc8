#include "datapath/held_queries.h"

#include <bpf/bpf.h>

bool held_query_exists(int map, const struct held_query *query)
{
    struct scoped_key sender;

    return map >= 0 && bpf_map_lookup_elem(map, query, &sender) == 0;
}

void held_query_release(int map, const struct held_query *query)
{
    bpf_map_delete_elem(map, query);
}
