#include "datapath/orig_dst.h"

#include <bpf/bpf.h>
#include <string.h>

#include "util/macros.h"

int orig_dst_take(int map, int listener, const union socket_address *client,
                  struct orig_dst *orig_dst, uint64_t *cgroup_id, uint32_t *actor)
{
    struct orig_dst_key key = {
        .source = {.port = sockaddr_port(client), .protocol = TRANSPORT_TCP}};
    struct address source;

    if (!sockaddr_address(&client->any, &source))
        return -EAFNOSUPPORT;
    if (getsockopt(listener, SOL_SOCKET, SO_COOKIE, &key.listener_cookie,
                   &(socklen_t){sizeof(key.listener_cookie)}) < 0)
        return last_error();
    memcpy(key.source.address.bytes, source.bytes, sizeof(source.bytes));

    int status = bpf_map_lookup_and_delete_elem(map, &key, orig_dst);
    if (status < 0 || !orig_dst->peer.port_bits)
        return status;

    struct orig_dst second = {0};
    orig_dst->peer.port_bits = 0;
    key.is_second = true;
    status = bpf_map_lookup_and_delete_elem(map, &key, &second);
    if (second.executable != 0)
        *cgroup_id = second.executable;
    *actor = second.pid;
    return status;
}
