/* Over random policies with every feature: allows only add, and the kernel's rules are the same. */
#include "datapath/relayed/memory.h"
#include "datapath/relayed/verdict.h"
#include "policy/eval/address_rules.h"
#include "policy/eval/advice.h"
#include "unit/support/fixtures.h"
#include "unit/support/policies.h"

enum {
    POLICIES = 600,
    FLOWS = 40,
};

/* A flow, with all that it points to. */
struct sample_flow {
    struct flow flow;
    struct address addresses[2];
    struct answer answer;
    struct executable_groups executable;
    struct fields fields;
    struct request_head head;
    const char *program;
    struct phrase text;
};

static struct policy *load(const struct dice *dice, const struct phrase *text)
{
    const struct policy_source source = source_of(text->text);
    struct policy *policy = NULL;
    struct error error;

    assert_property(dice, policy_load(&source, NULL, &policy, &error) == 0, "%s in\n%s", error.text,
                    text->text);
    return policy;
}

static void invent_flow(struct dice *dice, const struct sample_host *host,
                        struct sample_flow *sample)
{
    static const struct service services[] = {
        {PLAIN_PORT, PROTOCOL_TCP}, {TLS_PORT, PROTOCOL_TCP}, {DATAGRAM_PORT, PROTOCOL_UDP}};
    const size_t count = host->addresses[1] ? 2 : 1;

    *sample = (struct sample_flow){.program =
                                       sample_programs[dice_roll(dice, COUNT_OF(sample_programs))]};
    for (size_t i = 0; i < count; i++)
        sample->addresses[i] = address_of(host->addresses[i]);
    sample->answer = (struct answer){.name = host->name, .addresses = {sample->addresses, count}};
    sample->head = (struct request_head){.method = invent_method(dice),
                                         .authority = host->name ? host->name : host->addresses[0],
                                         .fields = &sample->fields,
                                         .is_http2 = true};
    sample->head.target = invent_path(dice);
    sample->flow = (struct flow){.own = &own_addresses,
                                 .name = host->name,
                                 .answer = host->name ? &sample->answer : NULL,
                                 .executable = &sample->executable,
                                 .service = services[dice_roll(dice, COUNT_OF(services))]};
    sample->flow.address = &sample->addresses[dice_roll(dice, (uint32_t)count)];
    phrase_add(&sample->text, "%s %s of %s at %s:%u/%s by %s", sample->head.method,
               sample->head.target, sample->head.authority,
               host->addresses[sample->flow.address - sample->addresses], sample->flow.service.port,
               protocol_name(sample->flow.service.protocol), sample->program);
}

static struct evaluation evaluate_sample(const struct policy *policy, struct sample_flow *sample,
                                         bool with_request)
{
    sample->executable = (struct executable_groups){.binaries_hash = policy->binaries_hash};
    for (size_t i = 0; i < policy->binary_count; i++)
        if (text_ends_with(policy->binaries[i].pattern, sample->program))
            sample->executable.groups |= policy->binaries[i].entry->binary_group;
    sample->flow.request = with_request ? &sample->head : NULL;
    return evaluate(policy, &sample->flow);
}

static bool has_inspector(const struct inspection_plan *plan, const struct endpoint *wanted)
{
    for (size_t i = 0; i < plan->inspector_count; i++)
        if (plan->inspectors[i]->where.line == wanted->where.line &&
            plan->inspectors[i]->where.column == wanted->where.column)
            return true;
    return false;
}

struct tally {
    size_t denied, inspected, opened, total;
};

static void compare(const struct dice *dice, const struct policy *before,
                    const struct policy *after, struct sample_flow *sample, const char *text,
                    struct tally *tally)
{
    CLEANUP(evaluation_release) struct evaluation old = evaluate_sample(before, sample, true);
    CLEANUP(evaluation_release) struct evaluation new = evaluate_sample(after, sample, true);
    const bool was_denied = old.decision.reason == REASON_DENIED_BY_RULE;
    bool is_kept = new.plan.checks_name || !old.plan.checks_name;

    for (size_t i = 0; i < old.plan.inspector_count; i++)
        is_kept &= has_inspector(&new.plan, old.plan.inspectors[i]);
    assert_property(dice, is_kept, "the last entry lifts the inspection of %s, in\n%s",
                    sample->text.text, text);
    assert_property(dice,
                    !was_denied ||
                        (new.decision.verdict != VERDICT_ALLOW &&
                         (decision_passes(&old.decision) || !decision_passes(&new.decision))),
                    "the last entry lifts the deny rule for %s, in\n%s", sample->text.text, text);
    tally->denied += was_denied;
    tally->inspected += old.plan.inspector_count > 0;
    tally->opened += old.decision.verdict != VERDICT_ALLOW && new.decision.verdict == VERDICT_ALLOW;
    tally->total++;
}

Test(agreement, an_added_entry_removes_no_deny_and_no_inspection)
{
    struct dice dice = dice_start();
    struct tally tally = {0};
    struct sample_flow sample;

    for (size_t round = 0; round < POLICIES; round++) {
        struct phrase text = invent_policy(&dice, mode_of_round(round), "/bin/");
        AUTO_POLICY before = load(&dice, &text);

        invent_entry(&dice, mode_of_round(round), "/bin/", 0, &text);
        AUTO_POLICY after = load(&dice, &text);
        for (size_t i = 0; i < FLOWS; i++) {
            invent_flow(&dice, invent_sample_host(&dice), &sample);
            compare(&dice, before, after, &sample, text.text, &tally);
        }
    }
    assert_often(&dice, tally.inspected, tally.total);
    assert_often(&dice, tally.denied * 2, tally.total);
    assert_often(&dice, tally.opened * 2, tally.total);
}

/* What is caught for inference once its entry has gone reaches a route, and no longer the host. */
Test(agreement, an_entry_that_expires_opens_nothing)
{
    struct dice dice = dice_start();
    struct sample_flow sample;
    size_t closed = 0;

    for (size_t round = 0; round < POLICIES; round++) {
        struct phrase text = invent_policy(&dice, "enforce", "/bin/");
        struct phrase entry = {0};

        invent_entry(&dice, "enforce", "/bin/", 0, &entry);
        phrase_add(&text, "  e0: {expires: 2030-01-31, %s", strchr(entry.text, '{') + 1);

        struct policy_source source = source_of(text.text);
        source.now = 1;
        AUTO_POLICY before = policy_of_source(&source);
        source.now = before->next_expiry;
        AUTO_POLICY after = policy_of_source(&source);
        for (size_t i = 0; i < FLOWS; i++) {
            invent_flow(&dice, invent_sample_host(&dice), &sample);

            CLEANUP(evaluation_release)
            struct evaluation old = evaluate_sample(before, &sample, true);
            CLEANUP(evaluation_release)
            struct evaluation new = evaluate_sample(after, &sample, true);
            assert_property(&dice,
                            decision_passes(&old.decision) || !decision_passes(&new.decision) ||
                                new.plan.is_inference,
                            "the expiry opens %s, in\n%s", sample.text.text, text.text);
            closed += decision_passes(&old.decision) && !decision_passes(&new.decision);
        }
    }
    assert_property(&dice, closed >= POLICIES / 2, "only %zu were closed", closed);
}

Test(agreement, under_a_baseline_passes_what_passes_both_it_and_the_policy)
{
    struct dice dice = dice_start();
    struct sample_flow sample;
    size_t closed = 0;

    for (size_t round = 0; round < POLICIES; round++) {
        const struct phrase text = invent_policy(&dice, mode_of_round(round), "/bin/");
        struct phrase limits = {0};

        phrase_add(&limits, "deny: {cidrs: [10.20.2.0/24]}\nnetwork_policies: {a: {trust: "
                            "configured_service, exceptions: [{cidr: 10.20.0.0/16}], endpoints: [");
        for (int i = 0; i < 3; i++)
            phrase_add(&limits, "{host: '%s', ports: %s}, ", invent_public_host(&dice),
                       invent_port_list(&dice));
        phrase_add(&limits, "]}}");

        struct policy_source source = source_of(text.text);
        source.baseline = (struct policy_file_list){
            &(struct policy_file){"base.yaml", limits.text, strlen(limits.text)}, 1};
        AUTO_POLICY bound = policy_of_source(&source);
        AUTO_POLICY alone = load(&dice, &text);
        AUTO_POLICY ceiling = load(&dice, &limits);
        for (size_t i = 0; i < FLOWS; i++) {
            invent_flow(&dice, invent_sample_host(&dice), &sample);

            CLEANUP(evaluation_release)
            struct evaluation own = evaluate_sample(alone, &sample, true);
            CLEANUP(evaluation_release)
            struct evaluation got = evaluate_sample(bound, &sample, true);
            const struct decision limit =
                evaluate_decision(ceiling, &(struct flow){.name = sample.flow.name,
                                                          .answer = sample.flow.answer,
                                                          .address = sample.flow.address,
                                                          .service = sample.flow.service});
            assert_property(&dice,
                            decision_passes(&got.decision) ==
                                (decision_passes(&own.decision) && decision_passes(&limit)),
                            "%s is wrong under\n%s\nin\n%s", sample.text.text, limits.text,
                            text.text);
            closed += decision_passes(&own.decision) && !decision_passes(&got.decision);
        }
    }
    assert_property(&dice, closed >= POLICIES, "only %zu were closed", closed);
}

/* Does an `l7` match its name or its public address, whose deny rule has the request's path? */
static bool has_deny_rule(const struct policy *policy, const struct sample_flow *sample)
{
    const struct flow *flow = &sample->flow;

    for (const struct endpoint *at = policy->endpoints;
         at < policy->endpoints + policy->endpoint_count; at++) {
        const bool matches = at->host.kind == PATTERN_PREFIX
                                 ? prefix_contains(&at->host.prefix, flow->address) &&
                                       classify_address(flow->address)->kind == ADDRESS_GLOBAL
                                 : at->host.kind != PATTERN_ANY && flow->name &&
                                       pattern_matches_name(&at->host, flow->name);

        if (matches && at->l7 && !at->l7->audit && at->l7->deny.count > 0 &&
            endpoint_has_port(at, flow->service.port) &&
            at->entry->binary_group & (sample->executable.groups | GROUP_ALL) &&
            strncmp(at->l7->deny.items->path_pattern, sample->head.target, strlen("/admin")) == 0)
            return true;
    }
    return false;
}

Test(agreement, a_deny_rule_holds_whichever_entry_admits_the_address)
{
    struct dice dice = dice_start();
    struct sample_flow sample;
    size_t ruled = 0;

    for (size_t round = 0; round < POLICIES; round++) {
        const struct phrase text = invent_policy(&dice, "enforce", "/bin/");
        AUTO_POLICY policy = load(&dice, &text);

        for (size_t i = 0; i < FLOWS; i++) {
            invent_flow(&dice, invent_sample_host(&dice), &sample);

            CLEANUP(evaluation_release)
            struct evaluation got = evaluate_sample(policy, &sample, true);
            if (!has_deny_rule(policy, &sample))
                continue;
            assert_property(&dice, !decision_passes(&got.decision), "%s passes, in\n%s",
                            sample.text.text, text.text);
            ruled++;
        }
    }
    assert_property(&dice, ruled >= POLICIES, "only %zu met a deny rule", ruled);
}

/* As bpf/verdict.h looks an address up. */
static struct access look_up(const struct array *table, const struct flow *flow)
{
    const struct address_rule *rules = table->items;
    const enum address_rule_kind kind = classify_address(flow->address)->kind == ADDRESS_PRIVATE
                                            ? ADDRESS_RULE_PRIVATE
                                            : ADDRESS_RULE_GLOBAL;
    const struct address_rule *longest = NULL;

    for (size_t i = 0; i < table->count; i++) {
        if (!prefix_contains(&rules[i].prefix, flow->address))
            continue;
        if (rules[i].kind == ADDRESS_RULE_DENY)
            return (struct access){0};
        if (rules[i].kind == kind &&
            rules[i].service.port >> rules[i].service.port_bits ==
                flow->service.port >> rules[i].service.port_bits &&
            rules[i].service.protocol == flow->service.protocol &&
            (!longest || rules[i].prefix.length > longest->prefix.length))
            longest = &rules[i];
    }
    return longest ? longest->access : (struct access){0};
}

Test(agreement, the_address_rules_give_the_evaluators_verdict_on_each_literal)
{
    struct dice dice = dice_start();
    struct sample_flow sample;
    size_t direct = 0;
    size_t closed_udp = 0;

    for (size_t round = 0; round < POLICIES; round++) {
        const struct phrase text = invent_policy(&dice, "enforce", "/bin/");
        AUTO_POLICY policy = load(&dice, &text);
        CLEANUP(array_release) struct array table = {0};

        cr_assert_eq(address_rules_compile(policy, &table), 0);
        for (size_t i = 0; i < FLOWS; i++) {
            invent_flow(&dice,
                        &(struct sample_host){NULL, {invent_sample_host(&dice)->addresses[0]}},
                        &sample);

            CLEANUP(evaluation_release)
            struct evaluation got = evaluate_sample(policy, &sample, false);
            const struct access access = look_up(&table, &sample.flow);
            const uint64_t groups = sample.executable.groups | GROUP_ALL;
            const bool is_redirected = access.gateway & groups;
            const bool passes = is_redirected ? sample.flow.service.protocol == PROTOCOL_TCP
                                              : access.direct & groups;

            assert_property(&dice,
                            passes == decision_passes(&got.decision) &&
                                (!passes || is_redirected == got.plan.uses_gateway),
                            "the rules differ from %s for %s, in\n%s",
                            reason_text(got.decision.reason)->code, sample.text.text, text.text);
            direct += passes && !is_redirected;
            closed_udp += is_redirected && !passes;
        }
    }
    assert_property(&dice, direct >= POLICIES / 2 && closed_udp >= POLICIES / 10,
                    "only %zu direct and %zu closed", direct, closed_udp);
}

Test(agreement, the_relay_gives_the_evaluators_verdict_on_each_literal)
{
    struct relay_rules rules = {.own = &own_addresses};
    struct dice dice = dice_start();
    struct relay_memory memory;
    struct sample_flow sample;
    int files[RELAY_FILE_COUNT];
    size_t counts[2][2] = {0}; /* by whether it passes, and needs the gateway */

    cr_assert_eq(relay_memory_create(1, files), 0);
    cr_assert_eq(relay_memory_map(&memory, 1, files, &rules.peers, &rules.names), 0);
    for (size_t round = 0; round < POLICIES; round++) {
        const struct phrase text = invent_policy(&dice, "enforce", "/bin/");
        AUTO_POLICY policy = load(&dice, &text);

        cr_assert_eq(relay_rules_set(&rules, policy), 0);
        for (size_t i = 0; policy->binary_count == 0 && i < FLOWS; i++) {
            invent_flow(&dice,
                        &(struct sample_host){NULL, {invent_sample_host(&dice)->addresses[0]}},
                        &sample);

            CLEANUP(evaluation_release)
            struct evaluation got = evaluate_sample(policy, &sample, false);
            const struct peer peer = peer_make(sample.flow.address, sample.flow.service);
            const struct relay_verdict verdict = relay_check_peer(&rules, &peer);

            assert_property(&dice,
                            verdict.passes == decision_passes(&got.decision) &&
                                (!verdict.passes || verdict.needs_gateway == got.plan.uses_gateway),
                            "the relay differs from %s for %s, in\n%s",
                            reason_text(got.decision.reason)->code, sample.text.text, text.text);
            counts[verdict.passes][verdict.needs_gateway]++;
        }
    }
    relay_rules_release(&rules);
    cr_assert(counts[false][false] > 0 && counts[true][false] > 0 && counts[true][true] > 0);
}

static bool is_same_peer(const struct flow *a, const struct flow *b)
{
    if (a->service.port != b->service.port || a->service.protocol != b->service.protocol)
        return false;
    return a->name ? a->name == b->name : address_equal(a->address, b->address);
}

static void assert_rest_is_kept(struct dice *dice, const struct policy *before,
                                const struct policy *after, const struct sample_flow *fixed,
                                const char *text)
{
    for (size_t i = 0; i < FLOWS; i++) {
        struct sample_flow other;

        invent_flow(dice, invent_sample_host(dice), &other);
        compare(dice, before, after, &other, text, &(struct tally){0});

        CLEANUP(evaluation_release) struct evaluation old = evaluate_sample(before, &other, true);
        CLEANUP(evaluation_release) struct evaluation new = evaluate_sample(after, &other, true);
        assert_property(dice,
                        is_same_peer(&fixed->flow, &other.flow) ||
                            decision_passes(&old.decision) == decision_passes(&new.decision),
                        "the fix changes the verdict on %s, in\n%s", other.text.text, text);
        assert_property(dice,
                        !other.flow.name ||
                            evaluate_name(before, other.flow.name).plan.is_inference ==
                                evaluate_name(after, other.flow.name).plan.is_inference,
                        "the fix ends the routing of %s, in\n%s", other.text.text, text);
    }
}

Test(agreement, a_pasted_fix_allows_its_case_and_nothing_else)
{
    struct dice dice = dice_start();
    size_t pasted = 0;

    for (size_t round = 0; round < POLICIES; round++) {
        struct phrase text = invent_policy(&dice, round % 4 ? "enforce" : "proxy_only", "/bin/");
        AUTO_POLICY before = load(&dice, &text);
        struct sample_flow sample;
        struct advice advice;

        invent_flow(&dice, invent_sample_host(&dice), &sample);

        /* An event has the address that was refused, which in a mixed answer is the last. */
        sample.flow.address = &sample.addresses[sample.answer.addresses.count - 1];

        const struct flow *flow = &sample.flow;
        CLEANUP(evaluation_release) struct evaluation old = evaluate_sample(before, &sample, false);
        advice_for(before,
                   &(struct denial){.reason = old.decision.reason,
                                    .name = flow->name,
                                    .address = flow->address,
                                    .service = flow->service,
                                    .rule = old.decision.rule},
                   &advice);
        if (!advice.yaml[0])
            continue;
        phrase_add(&text, "  %s\n", advice.yaml);

        AUTO_POLICY after = load(&dice, &text);
        CLEANUP(evaluation_release) struct evaluation new = evaluate_sample(after, &sample, false);
        assert_property(&dice, new.decision.verdict == VERDICT_ALLOW,
                        "the fix does not allow %s, in\n%s", sample.text.text, text.text);
        assert_rest_is_kept(&dice, before, after, &sample, text.text);
        pasted++;
    }
    assert_often(&dice, pasted, POLICIES);
}
