/*
 * Makes a pinned workload's sockets. No filter can read the address of a sendmsg(), so none of them
 * can send to an address: one of UDP can send nothing, and a Unix datagram socket is made as a
 * SOCK_SEQPACKET one. Those of IP are tied to the loopback interface, which takes CAP_NET_RAW to
 * undo.
 */
#pragma once

#include "run/protect/request.h"

int serve_pinned_socket(struct request *request);
int serve_pinned_socketpair(struct request *request);
