/* What other processes tell the privileged one. Input: a digit that picks the reader, and its
 * bytes. */
#include "fuzz/control/parts.h"

void fuzz_one(struct input input)
{
    static void (*const readers[])(struct input) = {fuzz_request,      fuzz_reports,
                                                    fuzz_event,        fuzz_bundle,
                                                    fuzz_runtime_call, fuzz_container_records};
    const size_t choice = input_choice(&input, COUNT_OF(readers));

    readers[choice](input);
}
