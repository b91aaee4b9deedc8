/* A policy, as far as the hooks apply it themselves: its switches, literals and denied networks. */
#pragma once

#include "bpf/layout.h"
#include "policy/eval/address_rules.h"

struct rule_key settings_rule_key(const struct address_rule *rule, uint64_t rule_set);

/* Writes its address rules as a new set, which is 0 if it has none. No attachment uses it yet. */
int settings_write_rules(int map, const struct policy *policy, uint64_t *rule_set);

/* Sets `config` to match, as a new generation. */
void settings_apply(const struct policy *policy, uint64_t rule_set,
                    struct attachment_config *config);
