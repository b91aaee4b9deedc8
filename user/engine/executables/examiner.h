/* Has executables examined off the event loop, and writes the verdicts to the kernel. */
#pragma once

#include "engine/state/state.h"

/* `on_verdicts` runs after each batch of them. */
int examiner_open(struct engine *engine, void (*on_verdicts)(struct engine *engine));

/* Examinations under way are left to end by themselves. */
void examiner_close(struct engine *engine);

/* With `again`, also if it has a verdict under the present policy. */
void examiner_ask(struct attachment *attachment, uint64_t executable, bool again);

/* Is none under way? The engine is woken whenever one ends. */
bool examiner_is_idle(const struct engine *engine);

/* Has the queued trust records written. The engine is woken after each write. */
void examiner_write_records(struct engine *engine);
