#include "policy/load/salvage.h"

#include <string.h>

#include "policy/load/bounds.h"
#include "policy/load/load.h"
#include "util/text.h"

enum {
    SALVAGE_BYTES = 64 << 10, /* of `applies_to` */
    SALVAGE_TRIES = 1024,
};

/* A top-level key with the lines that belong to it, from a text that may not parse as a whole. */
static char *cut_key(const char *text, const char *key)
{
    const char *line = text;

    while (*line && !text_starts_with(line, key)) {
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }

    const char *end = strchrnul(line, '\n');
    while (*end && end[1] && strchr(" \t\r\n#", end[1]))
        end = strchrnul(end + 1, '\n');
    return strndup(line, (size_t)(end - line) + (*end != '\0'));
}

static int load_text(const char *path, const char *text, struct policy **policy)
{
    const struct policy_source source = {
        .path = path, .text = text, .text_size = strlen(text), .only_selectors = true};

    return policy_load(&source, NULL, policy, &(struct error){""});
}

/* The first `size` bytes, with the brackets closed that are open there. */
static char *close_brackets(const char *text, size_t size)
{
    char closers[LIMIT_DEPTH + 1] = "";
    char *first = closers + LIMIT_DEPTH;

    for (size_t i = 0; i < size; i++) {
        if (text[i] == '#')
            i += strcspn(text + i, "\n");
        else if ((text[i] == '[' || text[i] == '{') && first > closers)
            *--first = text[i] == '[' ? ']' : '}';
        else if (*first && text[i] == *first)
            first++;
    }
    return text_format("%.*s %s", (int)size, text, first);
}

/* The longest beginning that selects anything. It never ends inside a pattern. */
static struct policy *load_beginning(const char *path, const char *text)
{
    unsigned tries = 0;

    for (size_t size = strnlen(text, SALVAGE_BYTES); size > 0 && tries < SALVAGE_TRIES; size--) {
        if (!strchr("\n,]}", text[size - 1]))
            continue;

        CLEANUP(policy_release) struct policy *policy = NULL;
        AUTO_FREE char *closed = close_brackets(text, size);
        if (closed && load_text(path, closed, &policy) == 0 && policy->selector_count > 0)
            return take_pointer(&policy);
        tries++;
    }
    return NULL;
}

static void find_selectors(const char *path, const char *text, struct policy **policy)
{
    AUTO_FREE char *key = cut_key(text, "applies_to:");
    struct policy *found = key ? load_beginning(path, *key ? key : text) : NULL;

    if (!found)
        return;
    text_copy(found->consumer, CONSUMER_SIZE, (*policy)->consumer);
    policy_release(policy);
    *policy = found;
}

int policy_salvage(const char *path, struct policy **policy)
{
    CLEANUP(policy_files_release) struct policy_files files = {.must_be_regular = true};

    policy_files_add(&files, path, &(struct error){""}); /* it keeps what it could read */

    struct policy_source source = policy_files_source(&files, NULL);
    AUTO_FREE char *text = strndup(source.text ? source.text : "", source.text_size);
    AUTO_FREE char *line = text ? cut_key(text, "consumer:") : NULL;

    source.only_selectors = true;
    if (source.others.count > 0 && policy_load(&source, NULL, policy, &(struct error){""}) == 0)
        return 0;
    if (!line || (load_text(path, text, policy) < 0 && load_text(path, line, policy) < 0 &&
                  load_text(path, "", policy) < 0))
        return -ENOMEM;
    if ((*policy)->selector_count == 0 && strstr(text, "applies_to"))
        find_selectors(path, text, policy);
    return 0;
}
