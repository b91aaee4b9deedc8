#include "commands/operate/instance.h"

#include <ctype.h>
#include <string.h>
#include <sys/prctl.h>

#include "control/runs.h"
#include "datapath/cgroup.h"
#include "util/paths.h"
#include "util/text.h"

json_t *instance_request(const struct operate_options *options, const char *command,
                         const char *operand)
{
    return json_pack("{ss sb so*}", "command", command, "follow", options->follow, "operand",
                     operand ? json_text(operand) : NULL);
}

static bool is_scope(const char *name)
{
    return text_starts_with(name, "peergate-") && isdigit((unsigned char)name[strlen("peergate-")]);
}

/* Only for a better message: a run hides every control socket from its command. */
static bool is_inside_run(void)
{
    char cgroup[PATH_MAX];

    return access(RUN_DIRECTORY "/runs", F_OK) < 0 &&
           access(RUN_DIRECTORY "/" DAEMON_INSTANCE ".sock", F_OK) < 0 &&
           cgroup_path_of(0, cgroup, &(struct error){""}) == 0 && is_scope(basename(cgroup));
}

int instance_choose(const struct operate_options *options, json_t **card, struct error *error)
{
    *card = NULL;
    if (is_inside_run())
        return error_set(error, -EPERM,
                         "a workload cannot do that; try peergate why, or peergate request");
    if (!options->run && (options->consumer || (geteuid() == 0 && !options->prefers_run)))
        return 0;

    const int status = runs_find(options->run, card, error);
    if (status == -ECONNREFUSED && !options->run && (geteuid() == 0 || !options->prefers_run))
        return 0;
    /* Without a cgroup to tell by, this is the only sign of being inside a run. */
    if (status == -ECONNREFUSED && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0) {
        const struct error cause = *error;

        error_set(error, 0, "%s; from inside one, try peergate why, or peergate request",
                  cause.text);
    }
    return status;
}

const char *instance_name(const json_t *card)
{
    return card ? json_member(card, "instance") : DAEMON_INSTANCE;
}

int instance_ask(const struct operate_options *options, json_t *request, item_handler *on_item,
                 void *context, struct error *error)
{
    json_auto_t *owned = request;
    json_auto_t *card = NULL;
    const int status = instance_choose(options, &card, error);

    return status < 0
               ? status
               : control_ask(instance_name(card), json_incref(owned), on_item, context, error);
}
