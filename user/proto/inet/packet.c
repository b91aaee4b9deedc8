#include "proto/inet/packet.h"

#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

enum {
    IPV4_OFFSET = IPV4_OFFSET_BITS / 8
};

bool syn_parse(const uint8_t *data, size_t size, struct syn *syn, struct ends *ends)
{
    struct tcphdr tcp;

    if (size < sizeof(tcp))
        return false;
    memcpy(&tcp, data, sizeof(tcp));
    syn->size = 4 * (size_t)tcp.th_off;
    if (syn->size < sizeof(tcp) || syn->size > size ||
        (tcp.th_flags & (TH_SYN | TH_ACK | TH_RST | TH_FIN)) != TH_SYN)
        return false;
    memcpy(syn->bytes, data, syn->size);
    ends->client_port = ntohs(tcp.th_sport);
    ends->peer_port = ntohs(tcp.th_dport);
    return true;
}

bool syn_parse_ipv4(const uint8_t *data, size_t size, struct syn *syn, struct ends *ends)
{
    struct iphdr ip;

    if (size < sizeof(ip))
        return false;
    memcpy(&ip, data, sizeof(ip));

    const size_t skipped = 4 * (size_t)ip.ihl;
    ends->client = address_from_ipv4((const uint8_t *)&ip.saddr);
    ends->peer = address_from_ipv4((const uint8_t *)&ip.daddr);
    return skipped >= sizeof(ip) && skipped <= size &&
           syn_parse(data + skipped, size - skipped, syn, ends);
}

uint32_t syn_sequence(const struct syn *syn)
{
    struct tcphdr tcp;

    memcpy(&tcp, syn->bytes, sizeof(tcp));
    return ntohl(tcp.th_seq);
}

/* RFC 1071. Only the last part may have an odd size. */
static uint64_t add_up(uint64_t sum, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i + 1 < size; i += 2)
        sum += (unsigned)data[i] << 8 | data[i + 1];
    return size % 2 ? sum + ((unsigned)data[size - 1] << 8) : sum;
}

static void append(struct packet_head *head, const void *data, size_t size)
{
    memcpy(head->bytes + head->size, data, size);
    head->size += size;
}

/* The kernel fills in the checksum of an IPv4 header that it sends, and reads none that is quoted.
 */
static void append_ip(struct packet_head *head, const struct address *from,
                      const struct address *to, uint8_t protocol, size_t size)
{
    if (address_is_ipv4(from)) {
        struct iphdr ip = {.version = IPVERSION,
                           .ihl = sizeof(ip) / 4,
                           .tot_len = htons((uint16_t)(sizeof(ip) + size)),
                           .ttl = IPDEFTTL,
                           .protocol = protocol};

        memcpy(&ip.saddr, from->bytes + IPV4_OFFSET, sizeof(ip.saddr));
        memcpy(&ip.daddr, to->bytes + IPV4_OFFSET, sizeof(ip.daddr));
        append(head, &ip, sizeof(ip));
    } else {
        struct ip6_hdr ip = {.ip6_flow = htonl(6U << 28),
                             .ip6_plen = htons((uint16_t)size),
                             .ip6_nxt = protocol,
                             .ip6_hlim = IPDEFTTL};

        memcpy(&ip.ip6_src, from->bytes, sizeof(ip.ip6_src));
        memcpy(&ip.ip6_dst, to->bytes, sizeof(ip.ip6_dst));
        append(head, &ip, sizeof(ip));
    }
}

/* What an IP packet holds. */
struct payload {
    uint8_t protocol;
    const void *header;
    size_t header_size;
    size_t checksum_offset;
    const uint8_t *data;
    size_t size;
};

static struct packet_head make(const struct address *from, const struct address *to,
                               struct payload payload)
{
    const size_t size = payload.header_size + payload.size;
    const size_t skipped = address_is_ipv4(from) ? IPV4_OFFSET : 0;
    struct packet_head head = {.size = 0};
    uint64_t sum = 0;

    append_ip(&head, from, to, payload.protocol, size);

    uint8_t *header = head.bytes + head.size;
    append(&head, payload.header, payload.header_size);
    memset(header + payload.checksum_offset, 0, sizeof(uint16_t));
    if (payload.protocol != IPPROTO_ICMP) {
        sum = add_up(payload.protocol + size, from->bytes + skipped, sizeof(*from) - skipped);
        sum = add_up(sum, to->bytes + skipped, sizeof(*to) - skipped);
    }
    sum = add_up(add_up(sum, header, payload.header_size), payload.data, payload.size);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);

    /* To UDP, zero means that there is none. */
    const uint16_t checksum = htons(sum == UINT16_MAX ? UINT16_MAX : (uint16_t)~sum);
    memcpy(header + payload.checksum_offset, &checksum, sizeof(checksum));
    return head;
}

static struct payload segment(const void *header, size_t size)
{
    return (struct payload){IPPROTO_TCP, header, size, offsetof(struct tcphdr, th_sum), NULL, 0};
}

struct packet_head packet_syn(const struct ends *ends, const struct syn *syn)
{
    return make(&ends->client, &ends->peer, segment(syn->bytes, syn->size));
}

struct packet_head packet_reset(const struct ends *ends, const struct syn *syn)
{
    const struct tcphdr tcp = {.th_sport = htons(ends->peer_port),
                               .th_dport = htons(ends->client_port),
                               .th_ack = htonl(syn_sequence(syn) + 1),
                               .th_off = sizeof(tcp) / 4,
                               .th_flags = TH_RST | TH_ACK};

    return make(&ends->peer, &ends->client, segment(&tcp, sizeof(tcp)));
}

struct packet_head packet_unreachable(const struct ends *ends)
{
    const bool is_ipv4 = address_is_ipv4(&ends->peer);
    const uint8_t icmp[ICMP_MINLEN] = {is_ipv4 ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH,
                                       is_ipv4 ? ICMP_PORT_UNREACH : ICMP6_DST_UNREACH_NOPORT};
    const struct udphdr udp = {.uh_sport = htons(ends->client_port),
                               .uh_dport = htons(ends->peer_port),
                               .uh_ulen = htons(sizeof(udp))};
    struct packet_head error = {.size = 0};

    append(&error, icmp, sizeof(icmp));
    append_ip(&error, &ends->client, &ends->peer, IPPROTO_UDP, sizeof(udp));
    append(&error, &udp, sizeof(udp));
    return make(&ends->peer, &ends->client,
                (struct payload){is_ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, error.bytes, error.size,
                                 offsetof(struct icmphdr, checksum), NULL, 0});
}

struct packet_head packet_datagram(const struct ends *ends, const uint8_t *data, size_t size)
{
    const struct udphdr udp = {.uh_sport = htons(ends->peer_port),
                               .uh_dport = htons(ends->client_port),
                               .uh_ulen = htons((uint16_t)(sizeof(udp) + size))};

    return make(&ends->peer, &ends->client,
                (struct payload){IPPROTO_UDP, &udp, sizeof(udp), offsetof(struct udphdr, uh_sum),
                                 data, size});
}
