/* The types of options' values: how each is read from its text into a field. */
#pragma once

#include "util/error.h"
#include "util/log.h"

struct value_type {
    /* `option` is its name for an error, as "--dns". A flag gets no text. */
    int (*parse)(const char *option, const char *text, void *field, struct error *error);
    /* Only a list has this. Its option may be repeated, and each value is added. */
    void (*release)(void *field);
};

struct method_name {
    char text[32]; /* in upper case, or empty */
};

/* cli/commands.c pairs each with the C type of its field. */
extern const struct value_type value_flag;
extern const struct value_type value_text;
extern const struct value_type value_pid;
extern const struct value_type value_run;
extern const struct value_type value_run_name;
extern const struct value_type value_backend;
extern const struct value_type value_duration;
extern const struct value_type value_dns_server;
extern const struct value_type value_address_and_port;
extern const struct value_type value_method;
extern const struct value_type value_log_level;
extern const struct value_type value_log_format;
extern const struct value_type value_text_list;
extern const struct value_type value_port_list;
extern const struct value_type value_address_list;
extern const struct value_type value_header_list;

/* Writes `NAME takes EXPECTED, not "TEXT"`, and returns -EINVAL. */
int value_refuse(const char *name, const char *text, const char *expected, struct error *error);
