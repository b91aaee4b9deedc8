#include "daemon/stand_ins.h"

#include <string.h>

#include "policy/load/salvage.h"
#include "proto/json/value.h"
#include "util/text.h"

#define NONE_READ                                                                                  \
    "it has no selector that can be read, so whatever it meant to select is not confined"
#define SOME_READ                                                                                  \
    "whatever it meant to select beyond the selectors that can be read is not confined"

/* Of two files with one consumer, neither is in force. */
static int hold_back(struct consumer_list *consumers, const char *path, const char *mistake,
                     struct error *error)
{
    CLEANUP(policy_release) struct policy *read = NULL;

    if (policy_salvage(path, &read) < 0)
        return error_system(error, -ENOMEM, "cannot load %s", path);

    const char *name = read->consumer;
    const char *gap = read->selector_count > 0 ? SOME_READ : NONE_READ;
    AUTO_FREE char *text = text_format("consumer: '%s'", name);
    AUTO_FREE char *problem = text_format("%s; %s", mistake, gap);

    if (!text || !problem || consumer_problems_add(&consumers->problems, name, problem) < 0)
        return error_system(error, -ENOMEM, "cannot load %s", path);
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
            status = hold_back(consumers, paths.items[i], problem.text, error);
    return status;
}

size_t stand_ins_mistake_length(const char *problem)
{
    const char *none = strstr(problem, "; " NONE_READ);
    const char *gap = none ? none : strstr(problem, "; " SOME_READ);

    return gap ? (size_t)(gap - problem) : strlen(problem);
}
