#include "run/backend/namespace/links.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/in.h>

#include "net/listener.h"
#include "run/backend/namespace/netlink.h"

enum {
    /* Beyond the idle tunnels of a new namespace. Were they equal, the carrier could take a second.
     */
    OUR_INDEX = 100,
    WORKLOADS_INDEX = 101,
    LINK_MTU = 65535,
    CREATE = NLM_F_CREATE | NLM_F_EXCL,
};

struct family {
    uint8_t number;
    uint8_t size;
    uint8_t workloads_address[16];
};

/* 192.0.0.0/29 is for use within a host (RFC 7335), and the other a random local prefix. */
static const struct family families[] = {
    {AF_INET, 4, {192, 0, 0, 2}},
    {AF_INET6, 16, {0xfd, 0x6b, 0x93, 0x1e, 0xc4, 0x57, [15] = 2}},
};

/* Without ARP a frame goes to its sender's own address. So both ends have this, and none waits. */
static const uint8_t hardware_address[] = {0x02, 0x70, 0x67, 0x00, 0x00, 0x01};

static void describe_end(struct nlmsghdr *request)
{
    mnl_attr_put_strz(request, IFLA_IFNAME, "eth0");
    mnl_attr_put(request, IFLA_ADDRESS, sizeof(hardware_address), hardware_address);
    mnl_attr_put_u32(request, IFLA_MTU, LINK_MTU);
    mnl_attr_put_u32(request, IFLA_NUM_TX_QUEUES, 1);
    mnl_attr_put_u32(request, IFLA_NUM_RX_QUEUES, 1);
}

static void add_pair(struct netlink_batch *batch, int workloads_namespace)
{
    const struct ifinfomsg ours = {.ifi_index = OUR_INDEX};
    struct nlmsghdr *request = netlink_add(batch, RTM_NEWLINK, CREATE, &ours, sizeof(ours));

    describe_end(request);

    struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO);
    mnl_attr_put_strz(request, IFLA_INFO_KIND, "veth");

    struct nlattr *data = mnl_attr_nest_start(request, IFLA_INFO_DATA);
    struct nlattr *peer = mnl_attr_nest_start(request, VETH_INFO_PEER);
    struct ifinfomsg *theirs = mnl_nlmsg_put_extra_header(request, sizeof(*theirs));
    theirs->ifi_index = WORKLOADS_INDEX;
    describe_end(request);
    mnl_attr_put_u32(request, IFLA_NET_NS_FD, (uint32_t)workloads_namespace);
    mnl_attr_nest_end(request, peer);
    mnl_attr_nest_end(request, data);
    mnl_attr_nest_end(request, info);
}

static void bring_up(struct netlink_batch *batch, int index)
{
    const unsigned flags = IFF_UP | (index == LOOPBACK_INDEX ? 0 : IFF_NOARP);
    const struct ifinfomsg link = {.ifi_index = index, .ifi_flags = flags, .ifi_change = flags};

    netlink_add(batch, RTM_NEWLINK, 0, &link, sizeof(link));
}

static void add_address(struct netlink_batch *batch, const struct family *family)
{
    const struct ifaddrmsg address = {.ifa_family = family->number,
                                      .ifa_prefixlen = family->size * 8,
                                      .ifa_flags = IFA_F_NODAD,
                                      .ifa_index = WORKLOADS_INDEX};

    mnl_attr_put(netlink_add(batch, RTM_NEWADDR, CREATE, &address, sizeof(address)), IFA_LOCAL,
                 family->size, family->workloads_address);
}

/* To one address, or with NULL to all. Through loopback, they are our own. */
static void add_route(struct netlink_batch *batch, const struct family *family,
                      const uint8_t *address, uint32_t index)
{
    const bool is_local = index == LOOPBACK_INDEX;
    const struct rtmsg route = {.rtm_family = family->number,
                                .rtm_dst_len = address ? family->size * 8 : 0,
                                .rtm_table = RT_TABLE_MAIN,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = is_local ? RT_SCOPE_HOST : RT_SCOPE_LINK,
                                .rtm_type = is_local ? RTN_LOCAL : RTN_UNICAST};
    struct nlmsghdr *request = netlink_add(batch, RTM_NEWROUTE, CREATE, &route, sizeof(route));

    if (address)
        mnl_attr_put(request, RTA_DST, family->size, address);
    mnl_attr_put_u32(request, RTA_OIF, index);
}

int links_set_up_ours(int workloads_namespace, bool has_ipv6)
{
    struct netlink_batch batch = {0};

    add_pair(&batch, workloads_namespace);
    bring_up(&batch, LOOPBACK_INDEX);
    bring_up(&batch, OUR_INDEX);
    for (const struct family *family = families; family <= &families[has_ipv6]; family++) {
        add_route(&batch, family, family->workloads_address, OUR_INDEX);
        add_route(&batch, family, NULL, LOOPBACK_INDEX);
    }
    return netlink_send_once(NETLINK_ROUTE, &batch);
}

int links_set_up_workloads(bool has_ipv6)
{
    struct netlink_batch batch = {0};

    bring_up(&batch, LOOPBACK_INDEX);
    bring_up(&batch, WORKLOADS_INDEX);
    for (const struct family *family = families; family <= &families[has_ipv6]; family++) {
        add_address(&batch, family);
        add_route(&batch, family, NULL, WORKLOADS_INDEX);
    }
    return netlink_send_once(NETLINK_ROUTE, &batch);
}
