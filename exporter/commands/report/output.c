/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/output.h"

#include "exporter/base/offload.h"
#include "exporter/base/util.h"

static int write_all(void *context)
{
    const struct buf *bytes = context;

    if (bytes->len > 0 && fwrite(bytes->data, 1, bytes->len, stdout) != bytes->len)
        return -errno;
    return fflush(stdout) != 0 ? -errno : 0;
}

int report_output(const struct buf *bytes, const char *what, struct error *error)
{
    int r = offload_run(write_all, (void *)bytes);

    return r < 0 ? error_set(error, -EIO, "cannot write the %s: %s", what, strerror(-r)) : 0;
}
