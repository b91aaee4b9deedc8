/* The input is an IPv4 packet. */
#include <string.h>

#include "fuzz/support/fuzz.h"
#include "proto/inet/packet.h"

void fuzz_one(struct input input)
{
    struct ends ends;
    struct ends again;
    struct syn syn;
    struct syn passed;

    if (!syn_parse_ipv4(input.data, input.size, &syn, &ends))
        return;

    const struct packet_head head = packet_syn(&ends, &syn);
    REQUIRE(syn_parse_ipv4(head.bytes, head.size, &passed, &again));
    REQUIRE(memcmp(&ends, &again, sizeof(ends)) == 0);
    REQUIRE(passed.size == syn.size && syn_sequence(&passed) == syn_sequence(&syn));

    const struct packet_head reset = packet_reset(&ends, &syn);
    REQUIRE(!syn_parse_ipv4(reset.bytes, reset.size, &passed, &again));
}
