#include "daemon/users/request.h"

static const struct {
    unsigned needs;
    unsigned achieves;
    bool has_fd;
} rules[REMOTE_KIND_COUNT] = {
    [REMOTE_HELLO] = {0, PROGRESS_KNOWN, true},
    [REMOTE_CREATE] = {PROGRESS_KNOWN, PROGRESS_CREATED, false},
    [REMOTE_MAP] = {PROGRESS_CREATED, 0, false},
    [REMOTE_GUARD] = {PROGRESS_CREATED, 0, true},
    [REMOTE_ENTER] = {PROGRESS_CREATED, PROGRESS_ENTERED, true},
    [REMOTE_LIST] = {PROGRESS_CREATED, 0, false},
    [REMOTE_END] = {PROGRESS_CREATED, 0, false},
    [REMOTE_TRACK] = {PROGRESS_CREATED, PROGRESS_TRACKING, false},
    [REMOTE_WATCH] = {PROGRESS_TRACKING, 0, false},
    [REMOTE_UNWATCH] = {PROGRESS_TRACKING, 0, false},
    [REMOTE_SCAN] = {PROGRESS_TRACKING, 0, false},
    [REMOTE_DESCRIBE] = {PROGRESS_TRACKING, 0, true},
};

static bool is_transport(uint32_t number)
{
    return number == TRANSPORT_TCP || number == TRANSPORT_UDP;
}

static bool fields_are_valid(const struct remote_request *request)
{
    switch (request->kind) {
    case REMOTE_MAP:
        return request->map.index < REMOTE_MAP_COUNT && request->map.is_read_only <= 1;
    case REMOTE_GUARD:
        return is_transport(request->transport);
    case REMOTE_LIST:
        return request->kinds <= CONNECTIONS_ALL;
    case REMOTE_END:
        return (request->end.family == AF_INET || request->end.family == AF_INET6) &&
               is_transport(request->end.protocol);
    default:
        return true;
    }
}

bool request_is_valid(const struct remote_request *request, bool has_fd, unsigned progress)
{
    if (request->kind < REMOTE_HELLO || request->kind >= REMOTE_KIND_COUNT)
        return false;

    const unsigned needs = rules[request->kind].needs;
    return (progress & needs) == needs && !(progress & rules[request->kind].achieves) &&
           has_fd == rules[request->kind].has_fd && fields_are_valid(request);
}

unsigned request_progress(const struct remote_request *request)
{
    return rules[request->kind].achieves;
}
