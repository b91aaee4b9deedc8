/* One call of the workload, while the supervisor judges it and carries it out. */
#pragma once

#include "run/protect/calls.h"
#include "run/protect/index.h"
#include "run/protect/pinned/pinning.h"

enum {
    ANSWERED = INT_MIN /* in place of a result: the caller has its answer, or will get it */
};

struct request {
    struct call call;
    struct caller caller;
    struct rights rights;
    struct index *index;
    int socket_maker; /* the channel to it, or -1 */
    int reports;
    const struct pinning *pinning; /* or NULL */
    struct index *hidden;          /* of a pinned workload, or NULL */
    char paths[2][PATH_MAX];
    char text[PATH_MAX];
    uint64_t resolve; /* the RESOLVE_ flags of openat2() */
    struct place places[2];
    bool is_refused;
    bool is_covered;              /* the file is hidden, and its directory is not */
    struct protection protection; /* the last that was found */
};

/* Looks up one of its paths, and brings the index up to date with what that found. It fails for
 * what is hidden. */
int request_find(struct request *request, size_t which, enum last_link last);

/* For `protection`. Returns the caller's error. */
int request_refuse(struct request *request);

/* As rights_run(), with the request as the context. */
int request_act(struct request *request, enum venue venue, rights_action *action);

/* Is it a folder on the way to what is hidden? Out of our reach, that would no longer be. */
bool request_leads_to_hidden(struct request *request, const struct place *place);

/* What protects the content of the file that was found, under this name or any other. */
enum guard request_judge_file(struct request *request, const struct place *place);

/* What protects the name, whether it is taken or free. */
enum guard request_judge_name(struct request *request, const struct place *place);
