#include "engine/identity/verdict.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "policy/model/glob.h"

struct rule_check {
    const struct examination *examination;
    const char *consumer;
    uint64_t began;
    struct records *records;
};

static bool is_wildcard(const struct binary *rule)
{
    return strchr(rule->pattern, '*') != NULL;
}

/* A link is recorded under its own name, so that pointing it elsewhere is a change. */
static const char *recorded_name(const struct binary *rule, const char *path)
{
    return is_wildcard(rule) ? path : rule->pattern;
}

static enum outcome check_records(const struct rule_check *check, const struct binary *rule,
                                  const struct pattern_match *match)
{
    const struct examination *examination = check->examination;
    const char *name = recorded_name(rule, examination->path);
    const bool is_update = rule->trust_root_updates && examination->is_roots && match->is_roots;
    const struct record seen = {.digest = examination->digest,
                                .was_new =
                                    !is_update && MAX(examination->executable.facts.file.changed,
                                                      match->newest_link) > check->began,
                                .in_own_root = examination->in_own_root};
    struct record record;
    const bool is_recorded = records_find(check->records, check->consumer, name, &record);
    const bool is_same = is_recorded && digest_equal(&record.digest, &seen.digest);
    enum outcome outcome = OUTCOME_ALLOWED;

    if (records_is_pending(check->records, check->consumer, name))
        return OUTCOME_BINARY_PENDING;
    if (is_recorded && !is_same && !is_update)
        outcome = OUTCOME_BINARY_CHANGED;
    else if (seen.was_new && is_wildcard(rule) && !rule->trust_new && (!is_same || record.was_new))
        outcome = OUTCOME_BINARY_TOO_NEW;
    else if (!is_same && records_put(check->records, check->consumer, name, &seen) < 0)
        return OUTCOME_TRUST_STORE_DAMAGED;
    else if (records_is_pending(check->records, check->consumer, name))
        return OUTCOME_BINARY_PENDING;

    if (outcome != OUTCOME_ALLOWED) {
        records_note_refusal(check->records, check->consumer, name, &seen);
        records_note_refusal(check->records, check->consumer, examination->path, &seen);
    }
    return outcome;
}

static enum outcome check_rule(const struct rule_check *check, const struct binary *rule,
                               const struct pattern_match *match)
{
    const struct examination *examination = check->examination;
    const struct executable_verdict *earlier = &examination->executable.verdict;

    /* A process goes on being what it was, though an upgrade has replaced its file. */
    if (!examination->is_read && !earlier->is_trusted)
        return OUTCOME_BINARY_UNREADABLE;
    if (rule->has_pin)
        return memcmp(examination->is_read ? examination->digest.bytes : earlier->sha256,
                      rule->pin.bytes, sizeof(rule->pin)) == 0
                   ? OUTCOME_ALLOWED
                   : OUTCOME_BINARY_CHANGED;
    if (!examination->is_read)
        return is_wildcard(rule) && !rule->trust_new &&
                       examination->executable.facts.file.changed > check->began
                   ? OUTCOME_BINARY_TOO_NEW
                   : OUTCOME_ALLOWED;

    /* A mount gives an old file a new name, and leaves no time on it. */
    if (examination->is_mounted)
        return OUTCOME_BINARY_UNREADABLE;
    if (!check->records->consumers)
        return OUTCOME_TRUST_STORE_DAMAGED;
    return check_records(check, rule, match);
}

struct executable_verdict verdict_on(const struct examination *examination,
                                     const struct policy *policy, uint64_t began,
                                     struct records *records)
{
    const struct rule_check check = {examination, policy->consumer, began, records};
    struct executable_verdict verdict = {.binaries_hash = policy->binaries_hash,
                                         .watch = examination->watch,
                                         .is_provisional = examination->lacks_root};

    for (size_t i = 0; i < policy->binary_count; i++) {
        const struct binary *rule = &policy->binaries[i];

        if (!examination->matches[i].matches)
            continue;

        const enum outcome outcome = check_rule(&check, rule, &examination->matches[i]);
        if (outcome == OUTCOME_BINARY_PENDING)
            return (struct executable_verdict){0};
        if (outcome == OUTCOME_ALLOWED) {
            verdict.own |= rule->entry->binary_group;
            verdict.inherited |= rule->descendants ? rule->entry->binary_group : 0;
        } else {
            verdict.flawed |= rule->entry->binary_group;
            verdict.flaw = outcome;
            verdict.is_provisional |=
                outcome == OUTCOME_BINARY_UNREADABLE || outcome == OUTCOME_TRUST_STORE_DAMAGED;
        }
    }
    verdict.is_trusted = verdict.own != 0;
    memcpy(verdict.sha256,
           examination->is_read ? examination->digest.bytes
                                : examination->executable.verdict.sha256,
           sizeof(verdict.sha256));
    return verdict;
}

/* A container's file is out of the host's sight, so there the content last refused is meant. */
static int accept_under(const char *name, const struct acceptance *acceptance, const char *consumer,
                        struct records *records, struct digest *accepted)
{
    struct record record = {0};
    const bool was_refused = records_find_refusal(records, consumer, name, &record);

    if (!was_refused)
        records_find(records, consumer, name, &record);
    if (record.in_own_root ? !was_refused : !acceptance->target)
        return 0;
    if (!record.in_own_root)
        record.digest = acceptance->digest;
    record.was_new = false;
    *accepted = record.digest;

    const int status = records_put(records, consumer, name, &record);
    return status < 0 ? status : 1;
}

/* We cannot follow a container's link, but both of its ends were noted when it was refused. */
static bool was_refused_as(const struct binary *rule, const char *path, const char *consumer,
                           const struct records *records)
{
    struct record link;
    struct record target;

    return records_find_refusal(records, consumer, rule->pattern, &link) && link.in_own_root &&
           records_find_refusal(records, consumer, path, &target) &&
           digest_equal(&link.digest, &target.digest);
}

int verdict_accept(const struct acceptance *acceptance, const struct policy *policy,
                   struct records *records, struct digest *accepted)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *target = acceptance->target ? acceptance->target : acceptance->path;
    int result = 0;

    for (size_t i = 0; result >= 0 && i < policy->binary_count; i++) {
        const struct binary *rule = &policy->binaries[i];
        const bool is_target = pattern_match_in(root, rule->pattern, target).matches;
        const char *path = is_target ? target : acceptance->path;

        if (rule->has_pin || !(is_target || glob_match(rule->pattern, path, strlen(path)) ||
                               was_refused_as(rule, path, policy->consumer, records)))
            continue;

        const int status = accept_under(recorded_name(rule, path), acceptance, policy->consumer,
                                        records, accepted);
        result = status != 0 ? status : result;
    }
    return result;
}
