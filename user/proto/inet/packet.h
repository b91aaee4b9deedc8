/* The few IP packets that the relay reads and writes itself. It does no I/O. */
#pragma once

#include "proto/inet/address.h"

enum {
    SYN_LIMIT = 60,              /* of a TCP header */
    PACKET_HEAD_LIMIT = 40 + 60, /* with the IP header; an ICMP error is shorter */
};

/* Who talks to whom, in one family. It has no padding, and so can be a key. */
struct ends {
    struct address client;
    struct address peer;
    uint16_t client_port;
    uint16_t peer_port;
};

/* Its TCP header. Data that came with it are left for the client to send again. */
struct syn {
    uint8_t bytes[SYN_LIMIT];
    size_t size;
};

struct packet_head {
    uint8_t bytes[PACKET_HEAD_LIMIT];
    size_t size;
};

/* From the TCP header on, which gives the ports. Returns false for what is no SYN. */
bool syn_parse(const uint8_t *data, size_t size, struct syn *syn, struct ends *ends);

/* From an IPv4 header on, which gives the addresses too. */
bool syn_parse_ipv4(const uint8_t *data, size_t size, struct syn *syn, struct ends *ends);

uint32_t syn_sequence(const struct syn *syn);

/* From the client. */
struct packet_head packet_syn(const struct ends *ends, const struct syn *syn);

/* To the client: the answer to that SYN; ICMP's "port unreachable"; and what precedes `data`. */
struct packet_head packet_reset(const struct ends *ends, const struct syn *syn);
struct packet_head packet_unreachable(const struct ends *ends);
struct packet_head packet_datagram(const struct ends *ends, const uint8_t *data, size_t size);
