/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/output.h"

#include "exporter/base/offload.h"
#include "exporter/base/util.h"

struct output {
    const struct buf *bytes;
    int code;
};

static void write_all(void *context)
{
    struct output *output = context;
    size_t len = output->bytes->len;

    if ((len > 0 && fwrite(output->bytes->data, 1, len, stdout) != len) || fflush(stdout) != 0)
        output->code = errno;
}

int report_output(const struct buf *bytes, const char *what, struct error *error)
{
    struct output output = {bytes};

    offload_run(write_all, &output);
    return output.code ? error_set(error, -EIO, "cannot write the %s: %s", what, strerror(output.code)) : 0;
}
