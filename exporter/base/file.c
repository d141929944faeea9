/* SPDX-License-Identifier: MIT */
#include "exporter/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "exporter/base/util.h"

int file_read(struct buf *out, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, path_format);
    int path_len = vsnprintf(path, sizeof(path), path_format, args);
    va_end(args);
    if (path_len < 0 || path_len >= (int)sizeof(path))
        return -ENAMETOOLONG;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    out->len = 0;
    while (buf_reserve(out, 4000)) {
        ssize_t len = read(fd, out->data + out->len, out->capacity - out->len - 1);

        if (len < 0 && errno != EINTR)
            return -errno;
        if (len == 0) {
            out->data[out->len] = '\0';
            return 0;
        }
        if (len > 0)
            out->len += (size_t)len;
    }
    return out->error;
}

int file_open_in_root(const char *root, const char *path, int flags)
{
    const struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd;

    if (streq(root, "/")) {
        fd = open(path, flags | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
    }

    AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
    fd = root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    return fd < 0 ? -errno : fd;
}

struct file_link file_link_of(int fd)
{
    struct file_link link;

    snprintf(link.path, sizeof(link.path), "/proc/self/fd/%d", fd);
    return link;
}

bool file_may_be_regular(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0 ? errno != EBADF
                                                                                      : S_ISREG(status.stx_mode);
}

bool file_is_terminal(int fd)
{
    return !file_may_be_regular(fd) && isatty(fd);
}

void file_path_of(int fd, char *ret, size_t size)
{
    ssize_t len = readlink(file_link_of(fd).path, ret, size);

    ret[len > 0 && (size_t)len < size ? len : 0] = '\0';
}
