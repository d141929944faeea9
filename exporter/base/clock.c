/* SPDX-License-Identifier: MIT */
#include "exporter/base/clock.h"

#include <pthread.h>
#include <time.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

static uint64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
    AUTO_BUF text = {0};

    if (file_read(&text, "/proc/self/timens_offsets") < 0)
        return;

    const char *numbers = skip_prefix(text.data, "monotonic");
    if (numbers) {
        char *end;

        namespace_offset_ns = (uint64_t)strtoll(numbers, &end, 10) * NS_PER_SECOND;
        namespace_offset_ns += strtoull(end, NULL, 10);
    }
}

uint64_t clock_now_ns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct timespec now;

    pthread_once(&once, read_namespace_offset);
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec - namespace_offset_ns;
}

struct timespec clock_deadline(uint64_t at_ns)
{
    at_ns += namespace_offset_ns;
    return (struct timespec){(time_t)(at_ns / NS_PER_SECOND), (long)(at_ns % NS_PER_SECOND)};
}

uint64_t clock_wall_offset_ns(void)
{
    struct timespec wall;

    clock_gettime(CLOCK_REALTIME, &wall);
    return (uint64_t)wall.tv_sec * NS_PER_SECOND + (uint64_t)wall.tv_nsec - clock_now_ns();
}
