#include "workers/resolver/udp_batch.h"

#include <string.h>

static struct msghdr message_of(struct udp_route *route, struct iovec *part)
{
    return (struct msghdr){.msg_name = &route->peer,
                           .msg_namelen = route->peer_size,
                           .msg_iov = part,
                           .msg_iovlen = 1,
                           .msg_control = route->control,
                           .msg_controllen = route->control_size};
}

static void describe(struct datagrams *all, size_t i, void *data, size_t size)
{
    all->parts[i] = (struct iovec){data, size};
    all->messages[i].msg_hdr = message_of(&all->routes[i], &all->parts[i]);
}

void udp_batch_receive(struct udp_batch *batch, int socket, unsigned limit)
{
    struct datagrams *in = &batch->in;

    for (size_t i = 0; i < limit; i++) {
        in->routes[i].peer_size = sizeof(in->routes[i].peer);
        in->routes[i].control_size = sizeof(in->routes[i].control);
        describe(in, i, batch->queries[i], sizeof(batch->queries[i]));
    }

    const int count = recvmmsg(socket, in->messages, limit, MSG_DONTWAIT, NULL);
    batch->socket = socket;
    batch->out.count = 0;
    in->count = count > 0 ? (size_t)count : 0;
    for (size_t i = 0; i < in->count; i++) {
        in->routes[i].peer_size = in->messages[i].msg_hdr.msg_namelen;
        in->routes[i].control_size = in->messages[i].msg_hdr.msg_controllen;
    }
}

void udp_batch_reply(struct udp_batch *batch, int socket, const struct udp_route *route,
                     const uint8_t *reply, size_t size)
{
    if (!batch || batch->socket != socket || batch->out.count == UDP_BATCH_SIZE ||
        size > DNS_EDNS_UDP_LIMIT) {
        struct udp_route copy = *route;
        struct iovec part = {(void *)reply, size};
        const struct msghdr message = message_of(&copy, &part);

        sendmsg(socket, &message, 0);
        return;
    }

    const size_t i = batch->out.count++;
    batch->out.routes[i] = *route;
    describe(&batch->out, i, memcpy(batch->replies[i], reply, size), size);
}

/* The call stops at a reply that cannot be sent, which must not hold back the rest. */
void udp_batch_send(struct udp_batch *batch)
{
    for (size_t done = 0; done < batch->out.count;) {
        const int sent = sendmmsg(batch->socket, batch->out.messages + done,
                                  (unsigned)(batch->out.count - done), MSG_DONTWAIT);

        done += sent > 0 ? (size_t)sent : 1;
    }
}
