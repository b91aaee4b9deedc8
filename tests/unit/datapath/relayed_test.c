#include "datapath/names.h"
#include "datapath/relayed/memory.h"
#include "datapath/relayed/verdict.h"
#include "unit/support/fixtures.h"
#include "util/clock.h"

Test(relayed, an_approval_opens_its_block_until_it_expires_and_its_use_is_noted)
{
    const struct policy_source source =
        source_of("network_policies: {a: {endpoints: [{host: a.example, ports: [7000-7007]}]}}");
    const struct address address = address_of("93.184.0.10");
    const struct peer block =
        peer_make_block(&address, (struct service_block){7000, PROTOCOL_TCP, 3});
    const struct peer inside = peer_make(&address, (struct service){7005, PROTOCOL_TCP});
    const struct peer outside = peer_make(&address, (struct service){7008, PROTOCOL_TCP});
    struct approval approval = {
        .expires_ns = NEVER_EXPIRES, .access.direct = ACCESS_ALL, .name = "a.example"};
    struct relay_rules rules = {.own = &own_addresses};
    AUTO_POLICY policy = NULL;
    struct relay_memory memory;
    struct approval found;
    struct error error;
    int files[RELAY_FILE_COUNT];

    cr_assert_eq(policy_load(&source, NULL, &policy, &error), 0, "%s", error.text);
    cr_assert_eq(relay_memory_create(16, files), 0);
    cr_assert_eq(relay_memory_map(&memory, 16, files, &rules.peers, &rules.names), 0);
    cr_assert_eq(relay_rules_set(&rules, policy), 0);
    cr_expect_eq(relay_check_peer(&rules, &inside).outcome, OUTCOME_NOT_APPROVED);

    cr_assert_eq(peers_put(rules.peers, 0, &block, &approval, "", ""), 0);
    cr_assert_eq(names_put(rules.names, 0, &block, "a.example", &approval), 0);
    cr_expect(peers_get(rules.peers, 0, &block, &found) == 0 && found.used_ns == 0);

    const struct relay_verdict verdict = relay_check_peer(&rules, &inside);
    cr_expect(verdict.passes && verdict.is_named && !verdict.needs_gateway);
    cr_expect_not(relay_check_peer(&rules, &outside).passes);
    cr_expect(relay_check_name(&rules, &inside, "a.example", &found));
    cr_expect_not(relay_check_name(&rules, &inside, "b.example", &found));
    cr_expect(peers_get(rules.peers, 0, &block, &found) == 0 && found.used_ns > 0);
    cr_expect(names_get(rules.names, 0, &block, "a.example", &found) == 0 && found.used_ns > 0);

    approval.expires_ns = clock_now();
    cr_assert_eq(peers_put(rules.peers, 0, &block, &approval, "", ""), 0);
    cr_expect_eq(relay_check_peer(&rules, &inside).outcome, OUTCOME_EXPIRED);
    relay_rules_release(&rules);
}

Test(relayed, audit_passes_all_but_metadata_and_link_local_addresses)
{
    static const struct {
        const char *address;
        enum outcome outcome;
        bool passes;
    } cases[] = {
        {"93.184.0.10", OUTCOME_NOT_APPROVED, true},
        {"93.184.1.10", OUTCOME_DENY_RULE, true},
        {"64:ff9b::93.184.1.10", OUTCOME_DENY_RULE, true},
        {"169.254.169.254", OUTCOME_METADATA, false},
        {"64:ff9b::169.254.169.254", OUTCOME_METADATA, false},
        {"169.254.7.7", OUTCOME_LINK_LOCAL, false},
    };
    const struct policy_source source = source_of("mode: audit\ndeny: {cidrs: [93.184.1.0/24]}");
    struct relay_rules rules = {.own = &own_addresses};
    AUTO_POLICY policy = NULL;
    struct relay_memory memory;
    struct error error;
    int files[RELAY_FILE_COUNT];

    cr_assert_eq(policy_load(&source, NULL, &policy, &error), 0, "%s", error.text);
    cr_assert_eq(relay_memory_create(16, files), 0);
    cr_assert_eq(relay_memory_map(&memory, 16, files, &rules.peers, &rules.names), 0);
    cr_assert_eq(relay_rules_set(&rules, policy), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct address address = address_of(cases[i].address);
        const struct peer peer = peer_make(&address, (struct service){80, PROTOCOL_TCP});
        const struct relay_verdict verdict = relay_check_peer(&rules, &peer);

        cr_expect(verdict.outcome == cases[i].outcome && verdict.passes == cases[i].passes, "%s",
                  cases[i].address);
    }
    relay_rules_release(&rules);
}
