/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

int regular_file_reopen(int path_fd, struct stat *ret_status)
{
    AUTO_CLOSE int handle = path_fd;

    if (handle < 0)
        return handle;
    if (fstat(handle, ret_status) < 0 || !S_ISREG(ret_status->st_mode))
        return -ENOEXEC;

    int fd = open(file_link_of(handle).path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}
