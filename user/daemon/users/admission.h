/* How often each user may connect. One user's flood must not make the others wait. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    ADMISSIONS_AT_ONCE = 256,
    ADMISSIONS_PER_SECOND = 200,
    ADMISSION_USERS = 256, /* beyond these, the one who owes least is forgotten */
};

/* Begins zeroed. */
struct admissions {
    struct admission {
        uid_t user;
        uint64_t repaid_at;
    } users[ADMISSION_USERS];
};

/* Counts the connection, unless it is one too many. */
bool admission_take(struct admissions *admissions, uid_t user, uint64_t now);
