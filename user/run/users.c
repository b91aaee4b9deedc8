#include "run/users.h"

#include <string.h>

#include "run/launch/sudo.h"
#include "util/text.h"

int run_find_users(struct run *run, struct error *error)
{
    const struct run_options *options = &run->options;
    int status = account_of_invoker(&run->invoker, error);

    run->user = options->user ? &run->named_user : &run->invoker;
    if (status == 0 && options->caller)
        status = sudo_adopt_caller(options->caller, &run->invoker, &run->own_environment, error);
    if (status == 0 && options->user)
        status = account_find(options->user, &run->named_user, error);
    if (status < 0)
        return status;

    if (!options->caller)
        status = environment_from_own(&run->own_environment);
    for (size_t i = 0; status == 0 && i < run->own_environment.count; i++)
        status = string_list_add(&run->environment, "%s", run->own_environment.items[i]);

    /* An environment that sudo made, or that is the invoker's, names the wrong user. */
    const bool is_sudos = !options->caller && geteuid() == 0 && getenv("SUDO_UID");
    if (status == 0 && is_sudos)
        status = environment_fit_user(&run->own_environment, &run->invoker);
    if (status == 0 && (is_sudos || options->user))
        status = environment_fit_user(&run->environment, run->user);
    return status < 0 ? error_system(error, status, "cannot copy the environment") : 0;
}

static int find_wanted(const struct run *run, struct account *wanted, struct error *error)
{
    const char *user = run->consumer.policy->process.user;
    const char *group = run->consumer.policy->process.group;
    char number[16];

    snprintf(number, sizeof(number), "%u", run->user->uid);

    AUTO_FREE char *both =
        text_format("%s%s%s", user ? user : number, group ? ":" : "", group ? group : "");
    return both ? account_find(both, wanted, error)
                : error_system(error, -ENOMEM, "cannot look up the user");
}

int run_obey_process(struct run *run, struct error *error)
{
    const struct policy *policy = run->consumer.policy;
    const char *flag = run->options.user;
    CLEANUP(account_release) struct account wanted = {0};

    if (!policy->process.user && !policy->process.group)
        return 0;

    int status = find_wanted(run, &wanted, error);
    if (status < 0)
        return status;

    const bool changes_user = wanted.uid != run->user->uid;
    const bool changes_group = wanted.gid != run->user->gid;
    const bool flag_has_group = flag && strchr(flag, ':');
    if ((flag && changes_user) || (flag_has_group && policy->process.group && changes_group))
        return error_set(error, -EINVAL,
                         "--user %s contradicts process in %s; remove one of the two", flag,
                         policy->source);
    if (!changes_user && (flag_has_group || !policy->process.group))
        return 0;
    if (run->invoker.uid != 0 &&
        ((changes_user && wanted.uid == 0) || (changes_group && wanted.gid == 0)))
        return error_set(error, -EPERM,
                         "process in %s cannot give root's user or group; --user can",
                         policy->source);

    account_release(&run->named_user);
    run->named_user = wanted;
    run->user = &run->named_user;
    wanted = (struct account){0};
    status = changes_user ? environment_fit_user(&run->environment, run->user) : 0;
    return status < 0 ? error_system(error, status, "cannot copy the environment") : 0;
}
