/* From events to the text of a policy. */
#include <string.h>

#include "commands/learn/compose.h"
#include "unit/support/fixtures.h"
#include "util/text.h"

static struct observations seen;
static struct composition result;

static void begin(void)
{
    observations_init(&seen, false);
}

static void end(void)
{
    observations_release(&seen);
    composition_release(&result);
}

TestSuite(learned_policy, .init = begin, .fini = end);

/* A port of 0 makes it a lookup. */
static struct audit_event event_of(const char *host, const char *address, uint16_t port)
{
    struct audit_event event = {.cause = {.layer = port ? LAYER_CONNECT : LAYER_DNS,
                                          .verdict = VERDICT_AUDIT,
                                          .reason = REASON_HOST_NOT_ALLOWED,
                                          .has_address = address != NULL,
                                          .port = port,
                                          .protocol = port ? PROTOCOL_TCP : 0},
                                .count = 1};

    text_copy(event.cause.host, sizeof(event.cause.host), host);
    if (address)
        event.cause.address = address_of(address);
    return event;
}

static void see(const char *host, const char *address, uint16_t port)
{
    const struct audit_event event = event_of(host, address, port);

    observations_add(&seen, &event);
}

static void see_by(const char *binary, const char *host)
{
    AUTO_FREE char *own_address = text_format("1.1.1.%d", host[0]);
    struct audit_event event = event_of(host, own_address, 443);

    seen.with_binaries = true;
    text_copy(event.cause.binary, sizeof(event.cause.binary), binary);
    observations_add(&seen, &event);
}

static struct policy *learn(const char *before)
{
    const struct policy_source source = source_of(before);
    AUTO_POLICY base = policy_of(before);
    CLEANUP(learned_policy_release) struct learned_policy learned = {0};
    struct error error;

    base->mode = MODE_AUDIT;
    composition_release(&result);
    cr_assert(learned_policy_derive(&seen, base, &learned) == 0 &&
              learned_policy_fit_presets(&learned) == 0 &&
              learned_policy_suggest_wildcards(&learned) == 0);
    cr_assert_eq(compose(&source, base, &learned, &result, &error), 0, "%s\n%s", error.text,
                 result.text.data);
    return policy_of(result.text.data);
}

#define expect_said(words) cr_expect(strstr(result.text.data, words), "%s", result.text.data)

Test(learned_policy, is_sorted_and_has_each_port_once)
{
    struct audit_event time = event_of("a.example", "1.1.1.2", 123);

    time.cause.protocol = PROTOCOL_UDP;
    see("", "2600::1", 22);
    see("b.example", "1.1.1.1", 443);
    observations_add(&seen, &time);
    see("b.example", "1.1.1.3", 80);
    see("b.example", "1.1.1.4", 443);
    see("", "64:ff9b::9.9.9.9", 853);

    AUTO_POLICY policy = learn("");
    cr_expect_str_eq(result.text.data,
                     "\nnetwork_policies:\n  learned:\n    endpoints:\n"
                     "      - {host: a.example, port: 123, protocol: udp}\n"
                     "      - {host: b.example, ports: [80, 443]}\n"
                     "      - {host: \"2600::1\", port: 22}  # reached without a lookup\n"
                     "      - {host: 9.9.9.9, port: 853}  # reached without a lookup\n");
    expect_allowed(reach_name(policy, "b.example", "1.1.1.9", TCP(80)));
}

Test(learned_policy, a_name_takes_the_ports_of_one_that_shares_its_address)
{
    see("first.example", "1.1.1.1", 0);
    see("second.example", "1.1.1.1", 8443);
    see("third.example", "1.1.1.1", 80);
    see("alone.example", "1.1.1.2", 0);
    see("absent.example", NULL, 0);
    see("second.example.corp.example", NULL, 0);

    AUTO_POLICY policy = learn("");
    expect_allowed(reach_name(policy, "first.example", "1.1.1.1", TCP(8443)));
    expect_allowed(reach_name(policy, "second.example", "1.1.1.1", TCP(80)));
    expect_allowed(reach_name(policy, "third.example", "1.1.1.1", TCP(8443)));
    expect_allowed(decide_name(policy, "alone.example"));
    expect_denied(reach_name(policy, "alone.example", "1.1.1.2", TCP(443)), PORT_FORBIDDEN);
    expect_denied(decide_name(policy, "absent.example"), HOST_NOT_ALLOWED);
    expect_said("# Left out: absent.example was");
    cr_expect_null(strstr(result.text.data, "corp.example"));
}

Test(learned_policy, what_is_private_denied_or_metadata_is_only_a_comment)
{
    struct audit_event refused = event_of("refused.example", "1.1.1.5", 443);

    refused.cause.verdict = VERDICT_DENY;
    observations_add(&seen, &refused);
    for (unsigned i = 1; i <= 2 * OBSERVATION_ADDRESSES; i++) {
        AUTO_FREE char *address = text_format("1.1.2.%u", i);

        see("mixed.example", address, 443);
    }
    see("mixed.example", "10.0.0.7", 0);
    see("", "192.168.0.1", 5432);
    see("", "0.0.0.0", 8080);
    see("", "169.254.169.254", 80);
    see("metadata.google.internal", "1.1.1.6", 80);
    see("bad.example", "1.1.1.7", 443);

    AUTO_POLICY policy = learn("deny: {hosts: [bad.example]}\n");
    cr_expect_eq(policy->endpoint_count, 0);
    expect_said("exceptions: [{origin: \"tcp://mixed.example:443\"}]");
    expect_said("tcp://192.168.0.1:5432");
    expect_said("trust: loopback_callback");
    expect_said("169.254.169.254:80 (METADATA_ADDRESS)");
    expect_said("bad.example:443 (DENIED_BY_RULE)");
    expect_said("#   refused.example-443: {endpoints");
}

Test(learned_policy, siblings_get_a_wildcard_only_in_a_comment)
{
    see("a.cdn.example", "1.1.1.1", 443);
    see("b.cdn.example", "1.1.1.1", 443);
    see("c.cdn.example", "1.1.1.1", 443);
    see("a.github.io", "1.1.1.2", 443);
    see("b.github.io", "1.1.1.2", 443);
    see("c.github.io", "1.1.1.2", 443);

    AUTO_POLICY policy = learn("");
    expect_denied(decide_name(policy, "d.cdn.example"), HOST_NOT_ALLOWED);
    expect_said("# Wider: \"*.cdn.example\" would cover 3");
    cr_expect_null(strstr(result.text.data, "*.github.io"));
}

Test(learned_policy, a_preset_is_taken_if_half_of_it_was_used)
{
    see("pypi.org", "1.1.1.1", 443);
    see("pypi.org", "1.1.1.1", 8443);
    see("files.pythonhosted.org", "1.1.1.2", 443);
    see("github.com", "1.1.1.3", 443);

    AUTO_POLICY policy = learn("");
    expect_said("presets: [pypi]\n");
    expect_said("{host: pypi.org, port: 8443}");
    expect_said("# Wider: the preset github");
    expect_denied(decide_name(policy, "api.github.com"), HOST_NOT_ALLOWED);

    policy_free(learn("presets: [npm]"));
    expect_said("presets: [pypi, npm]");
    policy_free(learn("presets:\n- npm\nmode: enforce\n"));
    expect_said("- npm\n- pypi\nmode");
}

Test(learned_policy, odd_names_stay_text)
{
    const char *const odd[] = {"a}, {host: evil.example",
                               "*.example",
                               "a#b.example",
                               "A.example",
                               "0x7f.1",
                               "a?b.example",
                               "\"",
                               "&a *a"};

    for (size_t i = 0; i < COUNT_OF(odd); i++)
        see(odd[i], "1.1.1.1", 443);
    see("null", "1.1.1.2", 443);
    see("true", "1.1.1.2", 443);

    AUTO_POLICY policy = learn("");
    cr_expect_eq(policy->endpoint_count, 2, "%s", result.text.data);
    expect_allowed(reach_name(policy, "null", "1.1.1.2", TCP(443)));
    expect_said("{host: \"true\"");
}

Test(learned_policy, each_executable_gets_an_entry_if_a_rule_can_name_it)
{
    see_by("/usr/bin/curl", "a.example");
    see_by("/opt/my \"app\": x/curl", "b.example");
    see_by("/tmp/*", "c.example");
    see_by("/tmp/caf\\xc3\\xa9", "d.example");
    see_by("", "e.example");

    AUTO_POLICY policy = learn("");
    cr_assert_eq(policy->binary_count, 2);
    cr_expect_eq(policy->endpoint_count, 2);
    cr_expect_str_eq(policy->binaries[0].pattern, "/opt/my \"app\": x/curl");
    cr_expect_str_eq(policy->binaries[1].entry->name, "learned-curl-2");
    expect_said("c.example:443 by /tmp/* (BINARY_NOT_ALLOWED)");
}

Test(learned_policy, executables_beyond_the_limit_are_left_closed)
{
    for (unsigned i = 100; i < 170; i++) {
        AUTO_FREE char *binary = text_format("/bin/p%u", i);

        see_by(binary, "a.example");
    }

    AUTO_POLICY policy = learn("");
    cr_expect_eq(policy->binary_count, 63);
    expect_said("by /bin/p169 (BINARY_NOT_ALLOWED); too many");
}

Test(learned_policy, every_layout_keeps_its_bytes_and_gains_the_entry)
{
#define OLD "learned: {endpoints: [{host: old.example, port: 443}]}"
    const char *const layouts[] = {
        "network_policies:\n  " OLD,
        "# \xc3\xa9\nnetwork_policies: # all\n    # first\n    " OLD "\n\n# next\nmode: enforce\n",
        "\xef\xbb\xbfnetwork_policies: {" OLD "}\n",
        "---\r\nnetwork_policies:\r\n  " OLD "\r\n...\r\n",
        "{\"network_policies\": {\n\t" OLD "}}",
        "network_policies:\nmode: enforce\n",
        "network_policies: {}",
    };

    see("old.example", "1.1.1.1", 443);
    see("new.example", "1.1.1.2", 443);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        AUTO_POLICY policy = learn(layouts[i]);
        const char *rest = layouts[i];

        cr_expect_eq(policy->endpoint_count, 2, "%s", result.text.data);
        expect_allowed(reach_name(policy, "new.example", "1.1.1.2", TCP(443)));
        for (const char *at = result.text.data; *at; at++)
            rest += *at == *rest;
        cr_expect_str_empty(rest);
        cr_expect(strstr(result.difference.data, "new.example"));
    }
}

Test(learned_policy, learning_it_again_adds_nothing)
{
    see("a.example", "1.1.1.1", 443);
    see("b.example", "1.1.1.2", 0);
    see("", "10.0.0.7", 22);
    policy_free(learn(compose_preamble));

    AUTO_FREE char *first = strdup(result.text.data);
    policy_free(learn(first));
    cr_expect_str_eq(result.text.data, first);
    cr_expect_eq(result.difference.size, 0);
}

Test(learned_policy, a_layout_that_cannot_grow_is_refused_beforehand)
{
    const struct policy_source source = source_of("{mode: enforce}");
    AUTO_POLICY base = policy_of(source.text);
    struct error error;

    cr_assert_eq(compose_try(&source, base, &error), -EINVAL);
    cr_expect(strstr(error.text, "network_policies:"), "%s", error.text);
}

/* YAML 1.1, section 5.4, has these beside LF and CRLF. */
Test(learned_policy, a_file_with_other_line_breaks_is_refused_beforehand)
{
    static const char *const breaks[] = {"\r", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};

    for (size_t i = 0; i < COUNT_OF(breaks); i++) {
        AUTO_FREE char *text = text_format("# a%s# b\nnetwork_policies: {}\n", breaks[i]);
        const struct policy_source source = source_of(text);
        AUTO_POLICY base = policy_of(text);
        struct error error;

        cr_assert_eq(compose_try(&source, base, &error), -EINVAL);
        cr_expect(strstr(error.text, "LF or CRLF"), "%s", error.text);
    }
}
