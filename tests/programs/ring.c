/* SPDX-License-Identifier: MIT */
/* An idle event loop: waits in io_uring for a read of its input, and echoes each line. Status 77 means no io_uring. */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct io_uring_params params = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &params);
    char line;

    if (fd < 0)
        return 77;

    char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    do {
        *request = (struct io_uring_sqe){.opcode = IORING_OP_READ, .addr = (unsigned long)&line, .len = 1};
        ++*(volatile unsigned *)(rings + params.sq_off.tail);
        if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
            return 1;
        ++*(volatile unsigned *)(rings + params.cq_off.head);
    } while (write(STDOUT_FILENO, &line, 1) == 1);
    return 1;
}
