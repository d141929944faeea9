/* SPDX-License-Identifier: MIT */
#include "exporter/base/thread.h"

/* The default follows `ulimit -s`, and can be large enough to be backed by huge pages. */
#define STACK_BYTES ((size_t)512 << 10)

int thread_start(pthread_t *ret, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int r = pthread_create(ret, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -r;
}
