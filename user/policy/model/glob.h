/* Patterns for paths, of files and of URLs. `*` stays inside a segment, and `**` crosses them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GLOB_SIZE = 1024 /* of a pattern, with its NUL */
};

/* `**` between two slashes may stand for no segment. It reads the text once. */
bool glob_match(const char *pattern, const char *text, size_t length);

/* Adds its work to `steps`: about one for each byte of the text and 64 bytes of the pattern. */
bool glob_match_counting(const char *pattern, const char *text, size_t length, uint64_t *steps);

/* The length of the whole segments that come before the first `*`, or of all if there is none. */
size_t glob_fixed_length(const char *pattern);
