#include "run/protect/report.h"

#include <poll.h>
#include <sys/socket.h>

#include "util/macros.h"

void report_send(int reports, const struct report *report)
{
    (void)TEMP_FAILURE_RETRY(send(reports, report, sizeof(*report), MSG_NOSIGNAL));
}

bool report_ask(int reports, const struct report *report)
{
    bool answer = false;

    report_send(reports, report);
    return TEMP_FAILURE_RETRY(recv(reports, &answer, sizeof(answer), 0)) > 0 && answer;
}

bool report_is_heard(int reports)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = reports}, 1, 0)) == 0;
}
