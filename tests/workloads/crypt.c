/* Sets up dm-crypt without dmsetup, which the guests lack. */
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "workload.h"

#define SECTORS (1 << 21)

struct request {
    struct dm_ioctl head;
    struct dm_target_spec target;
    char parameters[256];
};

static void send_request(int control, unsigned long command, struct request request)
{
    request.head = (struct dm_ioctl){
        .version = {DM_VERSION_MAJOR},
        .data_size = sizeof(request),
        .data_start = offsetof(struct request, target),
        .target_count = command == DM_TABLE_LOAD,
        .name = "crypt",
    };
    MUST(ioctl(control, command, &request));
}

void run_crypt(const struct options *options)
{
    struct request request = {.target = {.length = SECTORS, .target_type = "crypt"}};
    int control = (int)MUST(open("/dev/mapper/control", O_RDWR));

    snprintf(request.parameters, sizeof(request.parameters), "aes-cbc-plain64 %032d 0 %s 0", 1, options->path);
    send_request(control, DM_DEV_CREATE, request);
    send_request(control, DM_TABLE_LOAD, request);
    send_request(control, DM_DEV_SUSPEND, request); /* with no flag, it resumes */
    await_start();
    send_request(control, DM_DEV_REMOVE, request);
    close(control);
}
