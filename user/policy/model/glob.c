#include "policy/model/glob.h"

#include <string.h>

enum {
    WORD_BITS = 64,
    MAX_WORDS = GLOB_SIZE / WORD_BITS,
    BYTES_PER_STEP = 8, /* of a pattern that is only scanned */
};

/*
 * Each byte or star of a pattern is a place, with one bit. All places that the text so far can lead
 * to are followed at once, so no byte of the text is read twice.
 */
struct matcher {
    size_t end; /* the place after the last */
    size_t words;
    uint64_t stars[MAX_WORDS];
    uint64_t double_stars[MAX_WORDS];
    uint64_t optional[MAX_WORDS]; /* the stars, and the slash after a whole segment of `**` */
    uint16_t row_of[UINT8_MAX + 1];
    uint64_t rows[UINT8_MAX + 2][MAX_WORDS]; /* where a byte stands. Row 0 is for all others */
};

static void set_bit(uint64_t *bits, size_t place)
{
    bits[place / WORD_BITS] |= UINT64_C(1) << place % WORD_BITS;
}

static void compile(struct matcher *matcher, const char *pattern, size_t start)
{
    uint16_t rows = 1;

    memset(matcher, 0, offsetof(struct matcher, rows) + sizeof(matcher->rows[0]));
    for (const char *at = pattern + start; *at; matcher->end++) {
        const size_t stars = *at == '*' ? strspn(at, "*") : 0;
        uint16_t *row = &matcher->row_of[(uint8_t)*at];

        if (stars == 0 && *row == 0)
            memset(matcher->rows[ *row = rows++], 0, sizeof(matcher->rows[0]));
        set_bit(stars ? matcher->stars : matcher->rows[*row], matcher->end);
        if (stars > 0)
            set_bit(matcher->optional, matcher->end);
        if (stars > 1)
            set_bit(matcher->double_stars, matcher->end);
        if (stars == 2 && at > pattern && at[-1] == '/' && at[2] == '/')
            set_bit(matcher->optional, matcher->end + 1);
        at += stars ? stars : 1;
    }
    matcher->words = matcher->end / WORD_BITS + 1;
}

/* Adds the places past optional ones: the carry of a sum runs through a row of set bits. */
static uint64_t pass_optional(uint64_t arrived, uint64_t optional, bool *carry)
{
    uint64_t sum;
    const bool overflows = __builtin_add_overflow(arrived & optional, optional, &sum);

    *carry = __builtin_add_overflow(sum, *carry, &sum) || overflows;
    return arrived | (sum ^ optional);
}

/* Returns false if no place is left. */
static bool take(const struct matcher *matcher, uint8_t byte, uint64_t *places)
{
    const uint64_t *row = matcher->rows[matcher->row_of[byte]];
    const uint64_t *stars = byte == '/' ? matcher->double_stars : matcher->stars;
    uint64_t last_matched = 0;
    uint64_t last_stayed = 0;
    uint64_t any = 0;
    bool carry = false;

    for (size_t i = 0; i < matcher->words; i++) {
        const uint64_t matched = places[i] & row[i];
        const uint64_t stayed = places[i] & stars[i];
        const uint64_t arrived = matched << 1 | last_matched >> (WORD_BITS - 1);

        places[i] = pass_optional(arrived, matcher->optional[i], &carry) | stayed | stayed << 1 |
                    last_stayed >> (WORD_BITS - 1);
        any |= places[i];
        last_matched = matched;
        last_stayed = stayed;
    }
    return any != 0;
}

static bool follow(const char *pattern, size_t start, const char *text, size_t length,
                   uint64_t *steps)
{
    struct matcher matcher;
    uint64_t places[MAX_WORDS] = {1};
    bool carry = false;
    size_t taken = start;

    compile(&matcher, pattern, start);
    for (size_t i = 0; i < matcher.words; i++)
        places[i] = pass_optional(places[i], matcher.optional[i], &carry);
    while (taken < length && take(&matcher, (uint8_t)text[taken], places))
        taken++;
    *steps += matcher.end + (taken - start) * matcher.words;
    return places[matcher.end / WORD_BITS] >> matcher.end % WORD_BITS & 1;
}

bool glob_match_counting(const char *pattern, const char *text, size_t length, uint64_t *steps)
{
    const size_t start = strcspn(pattern, "*");
    const size_t end = start + strlen(pattern + start);

    *steps += 1 + end / BYTES_PER_STEP;
    if (end >= GLOB_SIZE || length < start || memcmp(pattern, text, start) != 0)
        return false;
    if (start == end)
        return length == end;
    if (strcmp(pattern + start, "**") == 0)
        return true;

    const size_t tail = strlen(strrchr(pattern, '*') + 1);
    return tail <= length && memcmp(pattern + end - tail, text + length - tail, tail) == 0 &&
           follow(pattern, start, text, length, steps);
}

bool glob_match(const char *pattern, const char *text, size_t length)
{
    return glob_match_counting(pattern, text, length, &(uint64_t){0});
}

size_t glob_fixed_length(const char *pattern)
{
    size_t length = strcspn(pattern, "*");

    while (pattern[length] && length > 0 && pattern[length] != '/')
        length--;
    return length;
}
