/* The nftables rules that lead packets to the relay's sockets, whatever port they are for. */
#pragma once

#include <stdint.h>

/* Each takes a socket of NETLINK_NETFILTER, which names the network namespace. */

/* In ours: all TCP and UDP, but for DNS, which has listeners of its own. */
int steering_take_all(int netfilter);

/* In the workload's: what it sends to a loopback port where it has no server. That is the host's.
 */
int steering_take_vacant_ports(int netfilter);

/* Each of these outweighs the calls before it. The first is `loopback: none`. */
int steering_take_own_ports(int netfilter);
int steering_leave_port(int netfilter, uint16_t tcp_port);
