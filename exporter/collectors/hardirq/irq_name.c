/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/hardirq/irq_name.h"

#include <ctype.h>

#include "exporter/base/util.h"

static bool ends_with(const char *name, size_t len, const char *suffix)
{
    return len >= strlen(suffix) && strncmp(name + len - strlen(suffix), suffix, strlen(suffix)) == 0;
}

void irq_name_merge_queues(char *name)
{
    size_t end = strcspn(name, "@"), len = end;

    while (len > 0 && isdigit((unsigned char)name[len - 1]))
        len--;
    /* In a name with a colon, the number is a bus address or a unit. It tells devices apart, so it stays. */
    if (len == end || len < 2 || memchr(name, ':', end))
        return;

    if (strchr("-._", name[len - 1]) || (name[len - 1] == 'q' && isdigit((unsigned char)name[len - 2])))
        len--;
    else if (name[end] != '@' && !ends_with(name, len, "-msix") && !ends_with(name, len, "-queue"))
        return;
    memmove(name + len, name + end, strlen(name + end) + 1);
}
