/* How often each user may connect. One user's flood must not make the others wait. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    ADMISSIONS_AT_ONCE = 256,
    ADMISSIONS_PER_SECOND = 200, /* in which nobody waited */
    ADMISSION_SHARE = 32,        /* and one for so many connections of anybody's */
    ADMISSION_USERS = 256,       /* beyond these, the one who owes least is forgotten */
};

/* Begins zeroed. */
struct admissions {
    uint64_t now; /* not real time, or a slow machine would admit all of a flood */
    struct admission {
        uid_t user;
        uint64_t repaid_at;
    } users[ADMISSION_USERS];
};

/* Counts the connection, unless it is one too many. */
bool admission_take(struct admissions *admissions, uid_t user);

/* For that long nobody was waiting. */
void admission_rest(struct admissions *admissions, uint64_t nanoseconds);
