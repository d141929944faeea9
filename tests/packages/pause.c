/* SPDX-License-Identifier: MIT */
/* Stands in for the program of Kubernetes' pause image, which holds a pod's namespaces open. */
#include <signal.h>
#include <unistd.h>

static void end(int number)
{
    _exit(number == SIGTERM ? 0 : 1);
}

int main(void)
{
    /* The first process of a pid namespace ignores a signal that it has no handler for. */
    signal(SIGTERM, end);
    for (;;)
        pause();
}
