/* A program on a terminal of its own, with 24 lines of 200 columns. */
#pragma once

#include "e2e/support/process.h"

struct terminal {
    int master;
    struct process *process;
    char screen[65536];
    size_t size;
    size_t seen;
};

/* `user` is one of the lab's, or NULL for root. */
struct terminal *terminal_open(const char *user, const char *const *argv);
void terminal_resize(const struct terminal *terminal, unsigned short rows, unsigned short columns);
void terminal_type(const struct terminal *terminal, const char *keys);

/* Waits for text to appear after whatever was expected last. */
void terminal_expect(struct terminal *terminal, const char *text);
