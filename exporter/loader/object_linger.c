/* SPDX-License-Identifier: MIT */
#include "exporter/loader/object_linger.h"

#include <sys/param.h>

#include "exporter/base/util.h"

#define QUICK_FDS_MAX 16

static bool is_kept(const struct object *object, int fd)
{
    for (size_t i = 0; i < object->n_fds; i++)
        if (object->fds[i].fd == fd)
            return true;
    return false;
}

void object_linger(struct object *object)
{
    int ends[2];

    if (object->n_fds <= QUICK_FDS_MAX || object->is_lingering || pipe(ends) < 0)
        return;
    object->is_lingering = true;
    if (fork() != 0) {
        close(ends[0]); /* the other end stays open until this process ends */
        return;
    }

    int last = ends[0];
    for (size_t i = 0; i < object->n_fds; i++)
        last = MAX(last, object->fds[i].fd);
    for (int fd = 0; fd <= last; fd++)
        if (fd != ends[0] && !is_kept(object, fd))
            close(fd);
    closefrom(last + 1);
    _exit(read(ends[0], &(char){0}, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
