#include "workers/resolver/inquiries.h"

#include <string.h>

#include "util/macros.h"

/* An engine that finds this worker busy does not answer. */
#define ANSWER_TIMEOUT_NS (10 * NS_PER_SECOND)

enum {
    MAX_PER_SECOND = 20
};

static void drop(struct inquiries *inquiries, size_t slot)
{
    request_drop(&inquiries->open[slot].request);
    inquiries->open[slot].ticket = 0;
}

static size_t find_room(struct inquiries *inquiries, uint64_t now)
{
    if (inquiries->second != now / NS_PER_SECOND)
        inquiries->count = 0;
    inquiries->second = now / NS_PER_SECOND;
    if (!inquiries->open)
        inquiries->open = calloc(MAX_OPEN_INQUIRIES, sizeof(*inquiries->open));
    if (!inquiries->open || inquiries->count++ >= MAX_PER_SECOND)
        return MAX_OPEN_INQUIRIES;

    size_t slot = 0;
    while (slot < MAX_OPEN_INQUIRIES && inquiries->open[slot].ticket != 0 &&
           now - inquiries->open[slot].ticket < ANSWER_TIMEOUT_NS)
        slot++;
    if (slot < MAX_OPEN_INQUIRIES && inquiries->open[slot].ticket != 0)
        drop(inquiries, slot);
    return slot;
}

void inquiries_take(struct inquiries *inquiries, struct reporter *reporter, uint64_t cgroup_id,
                    const struct request *request)
{
    static const char busy[] = "{\"error\":\"too many calls at once; try again in a second\"}";
    const uint64_t now = clock_now();
    const size_t slot = find_room(inquiries, now);
    const struct worker_report report = {.kind = REPORT_INQUIRY,
                                         .inquiry = {cgroup_id, now, *request->inquiry}};

    if (slot == MAX_OPEN_INQUIRIES || !reporter_offer(reporter, cgroup_id, &report)) {
        request_answer(request, busy, strlen(busy));
        return;
    }
    inquiries->open[slot].ticket = now;
    inquiries->open[slot].request = *request;
}

void inquiries_answer(struct inquiries *inquiries, uint64_t ticket, const struct bytes *json)
{
    for (size_t slot = 0; inquiries->open && ticket != 0 && slot < MAX_OPEN_INQUIRIES; slot++) {
        if (inquiries->open[slot].ticket == ticket) {
            inquiries->open[slot].ticket = 0;
            request_answer(&inquiries->open[slot].request, json->data, json->size);
            return;
        }
    }
}

void inquiries_drop(struct inquiries *inquiries, const struct listener *listener)
{
    for (size_t slot = 0; inquiries->open && slot < MAX_OPEN_INQUIRIES; slot++)
        if (inquiries->open[slot].ticket != 0 && inquiries->open[slot].request.listener == listener)
            drop(inquiries, slot);
}

void inquiries_release(struct inquiries *inquiries)
{
    free(take_pointer(&inquiries->open));
}
