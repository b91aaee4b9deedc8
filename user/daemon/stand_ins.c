#include "daemon/stand_ins.h"

#include <string.h>

#include "proto/json/value.h"
#include "util/text.h"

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
    return strndup(line, (size_t)(end - line));
}

static int load_name(const char *path, const char *text, struct policy **policy)
{
    const struct policy_source source = {
        .path = path, .text = text, .text_size = strlen(text), .only_selectors = true};

    return policy_load(&source, NULL, policy, &(struct error){""});
}

/* The consumer that the file names, as far as that can be read, and else that of its own name. */
static int find_name(const char *path, char name[CONSUMER_SIZE])
{
    CLEANUP(policy_files_release) struct policy_files files = {.must_be_regular = true};
    CLEANUP(policy_release) struct policy *policy = NULL;

    policy_files_add(&files, path, &(struct error){""}); /* it keeps what it could read */

    const struct policy_source source = policy_files_source(&files, NULL);
    AUTO_FREE char *text = strndup(source.text ? source.text : "", source.text_size);
    AUTO_FREE char *line = text ? cut_key(text, "consumer:") : NULL;
    if (!line || (load_name(path, text, &policy) < 0 && load_name(path, line, &policy) < 0 &&
                  load_name(path, "", &policy) < 0))
        return -ENOMEM;
    text_copy(name, CONSUMER_SIZE, policy->consumer);
    return 0;
}

/* Of two files with one consumer, neither is in force. */
static int hold_back(struct consumer_list *consumers, const char *path, const char *problem,
                     const struct warning_sink *warnings, struct error *error)
{
    char name[CONSUMER_SIZE];
    AUTO_FREE char *text = find_name(path, name) < 0 ? NULL : text_format("consumer: '%s'", name);
    AUTO_FREE char *message =
        text
            ? text_format("%s; the consumer %s is held back until a reload succeeds", problem, name)
            : NULL;

    if (!message || consumer_list_set_problem(consumers, name, problem) < 0)
        return error_system(error, -ENOMEM, "cannot load %s", path);
    warnings->warn(warnings->context, message);
    consumer_list_remove(consumers, name);
    return consumer_list_add(
        consumers, (struct policy_source){.path = path, .text = text, .text_size = strlen(text)},
        NULL, error);
}

int stand_ins_load(const char *directory, const struct warning_sink *warnings,
                   struct consumer_list *consumers, struct error *error)
{
    CLEANUP(policy_files_release) struct policy_files baseline = {0};
    CLEANUP(string_list_release) struct string_list paths = {0};
    struct error problem;
    int status = 0;

    if (policy_folder_list(directory, &paths, error) < 0)
        return -EINVAL;

    const bool has_baseline = consumer_list_read_baseline(&baseline, &problem) == 0;
    if (!has_baseline && paths.count == 0)
        warnings->warn(warnings->context, problem.text);
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        if (!has_baseline ||
            consumer_list_add_file(consumers, paths.items[i], &baseline, warnings, &problem) < 0)
            status = hold_back(consumers, paths.items[i], problem.text, warnings, error);
    return status;
}
