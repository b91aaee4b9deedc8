/* What an engine has on record, of which an image's author writes a part. */
#include <string.h>
#include <sys/stat.h>

#include "fuzz/control/parts.h"
#include "fuzz/support/files.h"
#include "integrations/oci/choice.h"
#include "integrations/oci/records.h"
#include "util/text.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void make_folder(const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", scratch_directory(), name);

    mkdir(path, 0700);
}

void fuzz_container_records(struct input input)
{
    AUTO_FREE char *first = input_text(input_until(&input, "\n"));
    AUTO_FREE char *inside = text_format("%s/root", scratch_directory());
    json_auto_t *selection = json_loads(first, 0, NULL);
    struct consumer_choice choice;
    struct error error;

    make_folder("containers");
    make_folder("containers/" ID);
    make_folder("vfs-containers");
    free(scratch_write("containers/" ID "/config.v2.json", input_until(&input, "\n")));
    free(scratch_write("vfs-containers/containers.json", input));

    json_auto_t *record = records_read(ID, inside, NULL);
    const struct candidate candidate = {.record = record, .annotation = "a"};

    /* No record overrides an annotation. */
    if (choice_make(selection, &candidate, &choice, &error) == 0)
        REQUIRE(strcmp(choice.consumer, "a") == 0);
}
