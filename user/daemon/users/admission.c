#include "daemon/users/admission.h"

#include <sys/param.h>

#include "util/clock.h"

#define ADMISSION_COST_NS (NS_PER_SECOND / ADMISSIONS_PER_SECOND)

static struct admission *find_user(struct admissions *admissions, uid_t user)
{
    struct admission *least = admissions->users;

    for (size_t i = 0; i < ADMISSION_USERS; i++) {
        struct admission *entry = &admissions->users[i];

        if (entry->user == user)
            return entry;
        if (entry->repaid_at < least->repaid_at)
            least = entry;
    }
    *least = (struct admission){.user = user};
    return least;
}

bool admission_take(struct admissions *admissions, uid_t user)
{
    const uint64_t now = admissions->now += ADMISSION_COST_NS / ADMISSION_SHARE;
    struct admission *entry = find_user(admissions, user);

    if (entry->repaid_at >= now + ADMISSIONS_AT_ONCE * ADMISSION_COST_NS)
        return false;
    entry->repaid_at = MAX(entry->repaid_at, now) + ADMISSION_COST_NS;
    return true;
}

void admission_rest(struct admissions *admissions, uint64_t nanoseconds)
{
    admissions->now += nanoseconds;
}
