#include "run/backend/namespace/steering.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stdbool.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "datapath/relayed/sockets.h"
#include "net/listener.h"
#include "proto/dns/resolv_conf.h"
#include "run/backend/namespace/netlink.h"
#include "util/macros.h"

#define TABLE "peergate"
#define CHAIN "prerouting"

enum {
    MANGLE_PRIORITY = -150,
    PORT_OFFSET = 2, /* of the destination's, in TCP and UDP */
    TCP_FLAGS_OFFSET = 13,
};

struct rules {
    struct netlink_batch batch;
    struct nlattr *expressions; /* of the last rule */
};

static struct nlmsghdr *add_request(struct rules *rules, uint16_t type, uint16_t flags)
{
    const bool is_frame = type == NFNL_MSG_BATCH_BEGIN || type == NFNL_MSG_BATCH_END;
    const struct nfgenmsg body = {.nfgen_family = NFPROTO_INET,
                                  .res_id = is_frame ? htons(NFNL_SUBSYS_NFTABLES) : 0};

    return netlink_add(&rules->batch, is_frame ? type : NFNL_SUBSYS_NFTABLES << 8 | type, flags,
                       &body, sizeof(body));
}

static void begin(struct rules *rules, bool makes_chain)
{
    add_request(rules, NFNL_MSG_BATCH_BEGIN, 0);
    if (!makes_chain)
        return;
    mnl_attr_put_strz(add_request(rules, NFT_MSG_NEWTABLE, NLM_F_CREATE), NFTA_TABLE_NAME, TABLE);

    struct nlmsghdr *chain = add_request(rules, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    mnl_attr_put_strz(chain, NFTA_CHAIN_TABLE, TABLE);
    mnl_attr_put_strz(chain, NFTA_CHAIN_NAME, CHAIN);

    struct nlattr *hook = mnl_attr_nest_start(chain, NFTA_CHAIN_HOOK);
    mnl_attr_put_u32(chain, NFTA_HOOK_HOOKNUM, htonl(NF_INET_PRE_ROUTING));
    mnl_attr_put_u32(chain, NFTA_HOOK_PRIORITY, htonl((uint32_t)MANGLE_PRIORITY));
    mnl_attr_nest_end(chain, hook);
}

static int commit(struct rules *rules, int netfilter)
{
    add_request(rules, NFNL_MSG_BATCH_END, 0);
    return netlink_send(netfilter, &rules->batch);
}

/* It goes ahead of all rules so far. */
static void start_rule(struct rules *rules)
{
    struct nlmsghdr *rule = add_request(rules, NFT_MSG_NEWRULE, NLM_F_CREATE);

    mnl_attr_put_strz(rule, NFTA_RULE_TABLE, TABLE);
    mnl_attr_put_strz(rule, NFTA_RULE_CHAIN, CHAIN);
    rules->expressions = mnl_attr_nest_start(rule, NFTA_RULE_EXPRESSIONS);
}

/* An attribute of an expression: a number, or with a size, bytes that a register is to meet. */
struct operand {
    uint16_t type;
    uint32_t number;
    const void *bytes;
    size_t size;
    bool is_verdict;
};

static void put_operand(struct nlmsghdr *rule, const struct operand *operand)
{
    if (!operand->size && !operand->is_verdict) {
        mnl_attr_put_u32(rule, operand->type, htonl(operand->number));
        return;
    }

    struct nlattr *data = mnl_attr_nest_start(rule, operand->type);
    if (operand->is_verdict) {
        struct nlattr *verdict = mnl_attr_nest_start(rule, NFTA_DATA_VERDICT);

        mnl_attr_put_u32(rule, NFTA_VERDICT_CODE, htonl(operand->number));
        mnl_attr_nest_end(rule, verdict);
    } else {
        mnl_attr_put(rule, NFTA_DATA_VALUE, operand->size, operand->bytes);
    }
    mnl_attr_nest_end(rule, data);
}

static void add_expression(struct rules *rules, const char *name, const struct operand *operands)
{
    struct nlmsghdr *rule = rules->batch.last;
    struct nlattr *element = mnl_attr_nest_start(rule, NFTA_LIST_ELEM);

    mnl_attr_put_strz(rule, NFTA_EXPR_NAME, name);

    struct nlattr *data = mnl_attr_nest_start(rule, NFTA_EXPR_DATA);
    for (; operands->type; operands++)
        put_operand(rule, operands);
    mnl_attr_nest_end(rule, data);
    mnl_attr_nest_end(rule, element);
    mnl_attr_nest_end(rule, rules->expressions);
}

/* clang-format off */
#define EXPRESSION(rules, name, ...)                                                               \
    add_expression(rules, name, (const struct operand[]){__VA_ARGS__, {0}})
#define NUMBER(attribute, value)         {.type = (attribute), .number = (value)}
#define BYTES(attribute, c_type, value)                                                            \
    {.type = (attribute), .bytes = &(c_type){value}, .size = sizeof(c_type)}
#define REGISTER(attribute)              NUMBER(attribute, NFT_REG_1)
#define COMPARE(rules, operator, c_type, value)                                                    \
    EXPRESSION(rules, "cmp", REGISTER(NFTA_CMP_SREG), NUMBER(NFTA_CMP_OP, operator),               \
               BYTES(NFTA_CMP_DATA, c_type, value))
/* clang-format on */

static void load_meta(struct rules *rules, enum nft_meta_keys key)
{
    EXPRESSION(rules, "meta", REGISTER(NFTA_META_DREG), NUMBER(NFTA_META_KEY, key));
}

static void load_payload(struct rules *rules, enum nft_payload_bases base, uint32_t offset,
                         uint32_t size)
{
    EXPRESSION(rules, "payload", REGISTER(NFTA_PAYLOAD_DREG), NUMBER(NFTA_PAYLOAD_BASE, base),
               NUMBER(NFTA_PAYLOAD_OFFSET, offset), NUMBER(NFTA_PAYLOAD_LEN, size));
}

static void match_protocol(struct rules *rules, uint8_t protocol)
{
    load_meta(rules, NFT_META_L4PROTO);
    COMPARE(rules, NFT_CMP_EQ, uint8_t, protocol);
}

static void match_port(struct rules *rules, enum nft_cmp_ops relation, uint16_t port)
{
    load_payload(rules, NFT_PAYLOAD_TRANSPORT_HEADER, PORT_OFFSET, sizeof(port));
    COMPARE(rules, relation, uint16_t, htons(port));
}

/* The other packets of a connection find its socket by themselves. */
static void match_opening_on_loopback(struct rules *rules, uint8_t protocol)
{
    load_meta(rules, NFT_META_IIF);
    COMPARE(rules, NFT_CMP_EQ, uint32_t, LOOPBACK_INDEX);
    match_protocol(rules, protocol);
    if (protocol != IPPROTO_TCP)
        return;
    load_payload(rules, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_OFFSET, 1);
    EXPRESSION(rules, "bitwise", REGISTER(NFTA_BITWISE_SREG), REGISTER(NFTA_BITWISE_DREG),
               NUMBER(NFTA_BITWISE_LEN, 1), BYTES(NFTA_BITWISE_MASK, uint8_t, TH_SYN | TH_ACK),
               BYTES(NFTA_BITWISE_XOR, uint8_t, 0));
    COMPARE(rules, NFT_CMP_EQ, uint8_t, TH_SYN);
}

static void match_mark(struct rules *rules, uint32_t mark)
{
    load_meta(rules, NFT_META_MARK);
    COMPARE(rules, NFT_CMP_EQ, uint32_t, mark);
}

static void set_mark(struct rules *rules, uint32_t mark)
{
    EXPRESSION(rules, "immediate", REGISTER(NFTA_IMMEDIATE_DREG),
               BYTES(NFTA_IMMEDIATE_DATA, uint32_t, mark));
    EXPRESSION(rules, "meta", REGISTER(NFTA_META_SREG), NUMBER(NFTA_META_KEY, NFT_META_MARK));
}

static void then(struct rules *rules, uint32_t verdict)
{
    EXPRESSION(rules, "immediate", NUMBER(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT),
               {.type = NFTA_IMMEDIATE_DATA, .number = verdict, .is_verdict = true});
}

static void then_hand_to_relay(struct rules *rules)
{
    EXPRESSION(rules, "immediate", REGISTER(NFTA_IMMEDIATE_DREG),
               BYTES(NFTA_IMMEDIATE_DATA, uint16_t, htons(RELAY_PORT)));
    EXPRESSION(rules, "tproxy", NUMBER(NFTA_TPROXY_FAMILY, NFPROTO_UNSPEC),
               REGISTER(NFTA_TPROXY_REG_PORT));
    then(rules, NF_ACCEPT);
}

static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP};

int steering_take_all(int netfilter)
{
    struct rules rules = {0};

    begin(&rules, true);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        start_rule(&rules);
        match_protocol(&rules, protocols[i]);
        match_port(&rules, NFT_CMP_NEQ, DNS_PORT);
        then_hand_to_relay(&rules);
    }
    return commit(&rules, netfilter);
}

static void match_loopback_addresses(struct rules *rules, uint8_t family)
{
    static const uint32_t offsets[2][2] = {
        {offsetof(struct iphdr, saddr), offsetof(struct iphdr, daddr)},
        {offsetof(struct ip6_hdr, ip6_src), offsetof(struct ip6_hdr, ip6_dst)}};
    const bool is_ipv6 = family == NFPROTO_IPV6;
    const void *prefix = is_ipv6 ? (const void *)&in6addr_loopback : &(uint8_t){IN_LOOPBACKNET};
    const uint32_t size = is_ipv6 ? sizeof(in6addr_loopback) : 1;

    load_meta(rules, NFT_META_NFPROTO);
    COMPARE(rules, NFT_CMP_EQ, uint8_t, family);
    for (size_t i = 0; i < COUNT_OF(offsets[0]); i++) {
        load_payload(rules, NFT_PAYLOAD_NETWORK_HEADER, offsets[is_ipv6][i], size);
        EXPRESSION(rules, "cmp", REGISTER(NFTA_CMP_SREG), NUMBER(NFTA_CMP_OP, NFT_CMP_EQ),
                   {.type = NFTA_CMP_DATA, .bytes = prefix, .size = size});
    }
}

static void take_loopback(struct rules *rules)
{
    static const uint8_t families[] = {NFPROTO_IPV4, NFPROTO_IPV6};

    for (size_t i = 0; i < COUNT_OF(protocols) * COUNT_OF(families); i++) {
        start_rule(rules);
        match_opening_on_loopback(rules, protocols[i / COUNT_OF(families)]);
        match_loopback_addresses(rules, families[i % COUNT_OF(families)]);
        set_mark(rules, RELAY_FOR_HOST_MARK);
        then_hand_to_relay(rules);
    }
}

/* What the relay sends is a SYN that it has let in, or an answer. DNS has listeners of its own. */
static void leave_ours(struct rules *rules)
{
    start_rule(rules);
    match_port(rules, NFT_CMP_EQ, DNS_PORT);
    then(rules, NF_ACCEPT);
    start_rule(rules);
    match_mark(rules, RELAY_SENT_MARK);
    then(rules, NF_ACCEPT);
    start_rule(rules);
    match_mark(rules, RELAY_SENT_MARK);
    match_opening_on_loopback(rules, IPPROTO_TCP);
    then_hand_to_relay(rules);
}

int steering_take_vacant_ports(int netfilter)
{
    struct rules rules = {0};

    begin(&rules, true);
    take_loopback(&rules);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        start_rule(&rules);
        match_opening_on_loopback(&rules, protocols[i]);
        EXPRESSION(&rules, "socket", REGISTER(NFTA_SOCKET_DREG),
                   NUMBER(NFTA_SOCKET_KEY, NFT_SOCKET_TRANSPARENT));
        COMPARE(&rules, NFT_CMP_EQ, uint8_t, false); /* as only the relay's are */
        then(&rules, NF_ACCEPT);
    }
    leave_ours(&rules);
    return commit(&rules, netfilter);
}

int steering_take_own_ports(int netfilter)
{
    struct rules rules = {0};

    begin(&rules, false);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        start_rule(&rules);
        match_opening_on_loopback(&rules, protocols[i]);
        then(&rules, NF_DROP); /* from or to the address of its link */
    }
    take_loopback(&rules);
    leave_ours(&rules);
    return commit(&rules, netfilter);
}

int steering_leave_port(int netfilter, uint16_t tcp_port)
{
    struct rules rules = {0};

    begin(&rules, false);
    start_rule(&rules);
    match_protocol(&rules, IPPROTO_TCP);
    match_port(&rules, NFT_CMP_EQ, tcp_port);
    then(&rules, NF_ACCEPT);
    return commit(&rules, netfilter);
}
