#include "integrations/oci/choice.h"

#include <fnmatch.h>
#include <string.h>

#include "control/selection.h"
#include "integrations/oci/bundle.h"

struct claim {
    const char *consumer;
    const char *by;
    bool is_firm; /* the image had no say in it */
};

static bool has_label(const json_t *labels, const char *pattern)
{
    const size_t length = strcspn(pattern, "=");
    const char *value = json_string_value(json_object_getn(labels, pattern, length));

    return value && pattern[length] && fnmatch(pattern + length + 1, value, FNM_NOESCAPE) == 0;
}

static bool has_image(const json_t *names, const char *pattern)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_is_string(json_array_get(names, i)) &&
            selector_matches_image(pattern, json_string_value(json_array_get(names, i))))
            return true;
    return false;
}

static int add_claim(struct claim *first, struct claim next, struct error *error)
{
    if (!first->consumer)
        *first = next;
    if (strcmp(first->consumer, next.consumer) != 0)
        return error_set(error, -EPERM,
                         "the container is %.100s's by %s, and %.100s's by %s; make them agree",
                         first->consumer, first->by, next.consumer, next.by);
    first->is_firm |= next.is_firm;
    return 0;
}

static int try_selector(const json_t *item, const json_t *record, struct claim *claim,
                        struct error *error)
{
    const char *pattern = json_member(item, "pattern");
    const bool is_label = selection_is(item, "label");
    const json_t *known = json_object_get(record, is_label ? "labels" : "images");
    const json_t *inherited = json_object_get(record, "image_labels");

    if (!known)
        return error_set(error, -ENODATA,
                         "the container's engine does not tell its %s, so %s cannot be tried",
                         is_label ? "labels" : "image's names", json_member(item, "where"));
    if (!(is_label ? has_label(known, pattern) : has_image(known, pattern)))
        return 0;
    return add_claim(claim,
                     (struct claim){json_member(item, "consumer"), json_member(item, "where"),
                                    !is_label || (inherited && !has_label(inherited, pattern))},
                     error);
}

int choice_make(const json_t *selection, const struct candidate *candidate,
                struct consumer_choice *choice, struct error *error)
{
    const json_t *inherited = json_object_get(candidate->record, "image_annotations");
    const char *fallback = candidate->fallback;
    struct claim claim = {0};
    int status = 0;

    if (candidate->annotation)
        claim = (struct claim){
            candidate->annotation, "the annotation " CONSUMER_ANNOTATION,
            strcmp(candidate->annotation, json_member(inherited, CONSUMER_ANNOTATION)) != 0};
    for (size_t i = 0; status == 0 && i < json_array_size(selection); i++) {
        const json_t *item = json_array_get(selection, i);

        if (selection_is(item, "label") || selection_is(item, "image"))
            status = try_selector(item, candidate->record, &claim, error);
        else if (!fallback && selection_is(item, "default"))
            fallback = json_member(item, "consumer");
    }
    if (status < 0)
        return status;
    if (claim.consumer && !claim.is_firm && fallback && strcmp(claim.consumer, fallback) != 0)
        return error_set(error, -EPERM,
                         "the container would be %.100s's and not %.100s's by %s, which may come "
                         "from its image; select that image under containers.images",
                         claim.consumer, fallback, claim.by);
    choice->consumer = claim.consumer ? claim.consumer : fallback;
    choice->is_selected = choice->consumer && !candidate->annotation && !candidate->fallback;
    return 0;
}
