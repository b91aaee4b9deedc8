/* The calls that give a pinned workload's socket an address or a peer. None of them runs as it is.
 */
#pragma once

#include "run/protect/request.h"

int serve_connect(struct request *request);
int serve_bind(struct request *request);
int serve_listen(struct request *request);

/* No socket of the workload can send to an address, so this only tells peergate of the attempt. */
int serve_sendto(struct request *request);
int serve_sendmsg(struct request *request);
