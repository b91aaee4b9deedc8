#include "run/launch/ssh_settings.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/macros.h"
#include "util/paths.h"

#define INCLUDED_FILES "/etc/{ssh/ssh_config.d/*.conf,crypto-policies/back-ends/openssh.config}"

enum {
    FILE_LIMIT = 256 * 1024
};

/* One that fails is left as it is, and then only ssh has to complain. */
static void adopt(const char *path, size_t number)
{
    CLEANUP(bytes_release) struct bytes text = {0};
    AUTO_CLOSE int original = open(path, O_PATH | O_CLOEXEC);
    struct stat file;
    char name[64];

    if (fstat(original, &file) < 0 || file.st_uid == 0 || file.st_uid == geteuid() ||
        file_read_regular(original, FILE_LIMIT, &text) < 0)
        return;
    snprintf(name, sizeof(name), RUN_DIRECTORY "/ssh-%zu.conf", number);

    AUTO_CLOSE int copy = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file_write_all(copy, text.data, text.size) == 0)
        mount(name, path, NULL, MS_BIND, NULL);
    unlink(name);
}

void ssh_settings_adopt(void)
{
    glob_t found = {0};

    if (geteuid() != 0 && glob(INCLUDED_FILES, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            adopt(found.gl_pathv[i], i);
    globfree(&found);
}
