#include "commands/check/check.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "commands/check/authority.h"
#include "commands/check/print.h"
#include "commands/check/tests.h"
#include "policy/lint/lint.h"
#include "policy/load/load.h"
#include "util/text.h"

struct checker {
    const struct check_options *options;
    enum check_result worst;
    size_t warnings; /* about the policy at hand */
    bool has_printed;
};

static void print_warning(void *context, const char *message)
{
    static const char label[] = ": warning: ";
    struct checker *checker = context;
    const char *found = checker->options->strict ? strstr(message, label) : NULL;

    if (found)
        fprintf(stderr, "%.*s: %s\n", (int)(found - message), message, found + strlen(label));
    else
        fprintf(stderr, "%s\n", message);
    checker->warnings++;
}

static void print_count(size_t count, const char *one, const char *many)
{
    printf(", %zu %s", count, count == 1 ? one : many);
}

static void print_summary(const struct policy *policy, size_t warnings)
{
    char path[1024];

    printf("%s: ok: consumer %s, mode %s",
           text_escape(policy->source, strlen(policy->source), path, sizeof(path)),
           policy->consumer, mode_name(policy->mode));
    print_count(policy->entry_count, "entry", "entries");
    print_count(policy->endpoint_count, "endpoint", "endpoints");
    print_count(policy->deny_rule_count, "deny rule", "deny rules");
    if (policy->path_count > 1)
        print_count(policy->path_count, "file", "files");
    if (policy->test_count > 0)
        print_count(policy->test_count, "test passed", "tests passed");
    if (warnings > 0)
        print_count(warnings, "warning", "warnings");
    putchar('\n');
}

static void fail(struct checker *checker, const struct error *error)
{
    fprintf(stderr, "%s\n", error->text);
    checker->worst = CHECK_INVALID;
}

static void check_policy(struct checker *checker, const char *const *paths, size_t count,
                         bool is_listed)
{
    CLEANUP(policy_files_release) struct policy_files files = {.must_be_regular = is_listed};
    CLEANUP(policy_release) struct policy *policy = NULL;
    const struct warning_sink sink = {print_warning, checker};
    struct error error;

    checker->warnings = 0;
    if (policy_files_add_each(&files, paths, count, &error) < 0 ||
        policy_load_gathered(&files, &sink, &policy, &error) < 0 ||
        check_authority(policy, &sink, &error) < 0) {
        fail(checker, &error);
        return;
    }
    policy_lint(policy, &sink);

    enum check_result result = tests_run(policy) ? CHECK_PASSED : CHECK_TEST_FAILED;
    if (checker->options->strict && checker->warnings > 0)
        result = CHECK_INVALID;
    checker->worst = MAX(checker->worst, result);

    if (checker->options->print) {
        fputs(checker->has_printed ? "---\n" : "", stdout);
        checker->has_printed = true;
        if (print_merged(&files, policy, &error) < 0)
            fail(checker, &error);
    } else if (result == CHECK_PASSED) {
        print_summary(policy, checker->warnings);
    }

    /* Keeps each line beside its file's warnings when both streams go to one pipe. */
    fflush(stdout);
}

static void check_folder(struct checker *checker, const char *folder)
{
    CLEANUP(string_list_release) struct string_list paths = {0};
    struct error error;
    char shown[512];
    int status = policy_folder_list(folder, &paths, &error);

    if (status == 0 && paths.count == 0)
        status = error_set(&error, -ENOENT, "%s: the folder has no *.yaml or *.yml",
                           text_escape(folder, strlen(folder), shown, sizeof(shown)));
    if (status < 0)
        fail(checker, &error);
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        check_policy(checker, (const char *[]){paths.items[i]}, 1, true);
}

enum check_result check_run(const struct check_options *options)
{
    struct checker checker = {.options = options};
    struct stat file;

    if (options->policies.count > 0)
        check_policy(&checker, options->policies.items, options->policies.count, false);
    for (char *const *path = options->operands; *path; path++) {
        if (stat(*path, &file) == 0 && S_ISDIR(file.st_mode))
            check_folder(&checker, *path);
        else
            check_policy(&checker, (const char *[]){*path}, 1, false);
    }
    return checker.worst;
}
