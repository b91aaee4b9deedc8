#include "daemon/authorities.h"

#include "daemon/notify.h"

#define RENEWAL_NS (600 * NS_PER_SECOND)

void authorities_renew(const struct daemon *daemon, const struct warning_sink *warnings)
{
    struct keyrings *keyrings = engine_keyrings(daemon->engine);

    for (size_t i = 0; i < daemon->consumers.count; i++) {
        const struct policy *policy = daemon->consumers.items[i]->policy;
        struct error error;

        if (!policy->has_ca)
            continue;

        const char *problem = keyrings_cover(keyrings, policy, &error) < 0
                                  ? error.text
                                  : keyrings_problem(keyrings, policy->consumer);
        if (problem)
            warnings->warn(warnings->context, problem);
    }
}

static void on_timer(int fd, short what, void *context)
{
    const struct daemon *daemon = context;

    (void)fd, (void)what;
    authorities_renew(daemon, daemon->options.warnings);
}

/* It is what the running workloads trust, whatever a file from before a rollback holds. */
static void on_kept(void *keyrings, const char *consumer, const struct bytes *packed)
{
    keyrings_adopt(keyrings, consumer, packed);
}

int authorities_open(struct daemon *daemon, struct error *error)
{
    struct keyrings *keyrings = engine_keyrings(daemon->engine);

    notify_each_kept(on_kept, keyrings);
    for (size_t i = 0; i < daemon->consumers.count; i++)
        keyrings_require(keyrings, daemon->consumers.items[i]->policy, error);
    authorities_renew(daemon, daemon->options.warnings);
    daemon->renewal = loop_every(daemon->loop, RENEWAL_NS, on_timer, daemon);
    return daemon->renewal ? 0 : error_system(error, -ENOMEM, "cannot start a timer");
}
