#include "run/protect/request.h"

#include <fcntl.h>

#include "util/macros.h"

static int keep_hidden(struct request *request, const struct place *place)
{
    struct protection found;
    const int status = request->hidden ? index_refresh(request->hidden) : 0;

    if (status < 0 || !request->hidden)
        return status;
    if (index_find_file(request->hidden, &place->file, &found) <= GUARD_WAY &&
        index_find_name(request->hidden, place, &found) <= GUARD_WAY)
        return 0;
    request->is_covered = index_find_file(request->hidden, &place->directory, &found) <= GUARD_WAY;
    return request->is_covered ? -EACCES : -ENOENT;
}

int request_find(struct request *request, size_t which, enum last_link last)
{
    const struct call *call = &request->call;
    const char *path = request->paths[which];
    const bool may_be_empty =
        which == 0 && (call->flags & AT_EMPTY_PATH) &&
        (call->operation == OPERATION_LINK || call->operation == OPERATION_CHOWN);

    if (!call->paths[which].has_text && call->paths[which].fd < 0)
        return -EBADF;
    if (!call->paths[which].has_text || (may_be_empty && !path[0]))
        path = NULL;

    int status = lookup(&request->rights, call->paths[which].fd, path, last, request->resolve,
                        &request->places[which]);
    if (status == 0)
        status = keep_hidden(request, &request->places[which]);
    return status < 0 ? status : index_refresh(request->index);
}

int request_refuse(struct request *request)
{
    request->is_refused = true;
    return -EACCES;
}

int request_act(struct request *request, enum venue venue, rights_action *action)
{
    if (!caller_is_waiting(&request->caller))
        return -ESRCH;
    return rights_run(&request->rights, venue, action, request);
}

bool request_leads_to_hidden(struct request *request, const struct place *place)
{
    return request->hidden && index_find_file(request->hidden, &place->file, &request->protection);
}

enum guard request_judge_file(struct request *request, const struct place *place)
{
    const enum guard kind = index_find_file(request->index, &place->file, &request->protection);

    return kind > GUARD_WAY || !S_ISREG(place->file.stat.stx_mode)
               ? kind
               : index_find_name(request->index, place, &request->protection);
}

enum guard request_judge_name(struct request *request, const struct place *place)
{
    const enum guard kind = index_find_name(request->index, place, &request->protection);
    const struct statx *file = &place->file.stat;

    /* A file system may know one entry by several spellings. */
    if (kind == GUARD_NONE && (S_ISDIR(file->stx_mode) || file->stx_nlink == 1))
        return index_find_file(request->index, &place->file, &request->protection);
    return kind;
}
