#include "workload.h"

#include <fcntl.h>
#include <unistd.h>

#define BLOCK_BYTES 4096

void run_disk(const struct options *options)
{
    static char block[BLOCK_BYTES] __attribute__((aligned(BLOCK_BYTES)));
    int fd = (int)MUST(open(options->path, O_RDONLY | O_DIRECT));

    await_start();
    for (long i = 0; i < options->count; i++) {
        take_pause(options);
        MUST(pread(fd, block, sizeof(block), 0));
    }
}
