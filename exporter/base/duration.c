/* SPDX-License-Identifier: MIT */
#include "exporter/base/duration.h"

#include "exporter/base/util.h"

struct duration_text duration_seconds(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    struct duration_text result;
    size_t unit = 0;

    for (; seconds < 0.9995 && seconds > 0 && unit + 1 < ARRAY_SIZE(units); unit++)
        seconds *= 1000;
    snprintf(result.text, sizeof(result.text), seconds < 999.5 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
    return result;
}

struct duration_text duration_ns(uint64_t ns)
{
    return duration_seconds((double)ns / 1e9);
}
