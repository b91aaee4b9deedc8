#include "policy/model/glob.h"

#include <criterion/criterion.h>
#include <string.h>

#include "util/macros.h"

Test(glob, one_star_stays_in_a_segment_and_two_cross_them)
{
    static const struct {
        const char *pattern;
        const char *text;
        bool matches;
    } rows[] = {
        {"/usr/bin/git", "/usr/bin/git", true},
        {"/usr/bin/git", "/usr/bin/git2", false},
        {"/usr/bin/git", "/usr/bin/gi", false},
        {"/usr/*/git", "/usr/bin/git", true},
        {"/usr/*/git", "/usr/a/b/git", false},
        {"/usr/bin/py*", "/usr/bin/py", true},
        {"/usr/bin/*", "/usr/bin/a/b", false},
        {"**/git", "/git", true},
        {"**/git", "/a/b/git", true},
        {"**/git", "/a/legit", false},
        {"**/git", "/git/a", false},
        {"/a/**", "/a/b/c", true},
        {"/a/**", "/a/", true},
        {"/a/**", "/a", false},
        {"/a/**", "/ab/c", false},
        {"/a/**/b", "/a/b", true},
        {"/a/**/b", "/a/x/y/b", true},
        {"/a/**/b", "/a/xb", false},
        {"/a/**/*.so", "/a/x/y.so", true},
        {"/*a*a", "/banana", true},
        {"/*a*a", "/ban/ana", false},
        {"/a*", "/a*", true},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        cr_expect_eq(glob_match(rows[i].pattern, rows[i].text, strlen(rows[i].text)),
                     rows[i].matches, "%s against %s", rows[i].pattern, rows[i].text);
}

Test(glob, many_stars_do_not_backtrack)
{
    char pattern[GLOB_SIZE] = "";
    char text[4096];

    for (char *end = pattern; end < pattern + 900;)
        end = stpcpy(end, "**a");
    memset(text, 'a', sizeof(text));
    cr_expect(glob_match(pattern, text, sizeof(text)));
    text[sizeof(text) - 1] = 'b';
    cr_expect_not(glob_match(pattern, text, sizeof(text)));
}

Test(glob, the_fixed_part_is_whole_segments)
{
    cr_expect_eq(glob_fixed_length("/usr/bin/git"), strlen("/usr/bin/git"));
    cr_expect_eq(glob_fixed_length("/usr/bin/py*"), strlen("/usr/bin"));
    cr_expect_eq(glob_fixed_length("/*"), 0);
    cr_expect_eq(glob_fixed_length("**/git"), 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): the definition, for short patterns. */
static bool matches_by_definition(const char *pattern, const char *at, const char *text)
{
    const size_t stars = strspn(at, "*");

    if (stars == 0)
        return *at == *text && (!*at || matches_by_definition(pattern, at + 1, text + 1));
    if (stars == 2 && at > pattern && at[-1] == '/' && at[2] == '/' &&
        matches_by_definition(pattern, at + 3, text))
        return true;
    while (!matches_by_definition(pattern, at + stars, text)) {
        if (!*text || (*text == '/' && stars == 1))
            return false;
        text++;
    }
    return true;
}

/* The string of that number, among all strings of these letters. */
static void spell(size_t number, const char *letters, char *out)
{
    for (; number > 0; number = (number - 1) / strlen(letters))
        *out++ = letters[(number - 1) % strlen(letters)];
    *out = '\0';
}

Test(glob, every_short_pattern_matches_as_defined_also_across_two_words)
{
    for (size_t lead = 0; lead <= 62; lead += 31) {
        char pattern[GLOB_SIZE] = "*";
        char text[GLOB_SIZE] = "";
        char *rest = lead ? (char *)memset(pattern + 1, 'b', lead - 1) + lead - 1 : pattern;
        char *text_rest = (char *)memset(text, 'b', lead) + lead;

        for (size_t i = 0; i < (size_t)1093 * 63; i++) {
            spell(i / 63, "a/*", rest);
            spell(i % 63, "a/", text_rest);
            if (glob_match(pattern, text, strlen(text)) !=
                matches_by_definition(pattern, pattern, text))
                cr_assert_fail("%s against %s", pattern, text);
        }
    }
}
