/* An event in the Open Cybersecurity Schema Framework, whose `unmapped` holds it as it was. */
#pragma once

#include "audit/event.h"

json_t *ocsf_from_event(const struct audit_event *event, const char *host_name);

/* What event_to_json() would have made, borrowed from a line of either format. */
const json_t *ocsf_unwrap(const json_t *line);
