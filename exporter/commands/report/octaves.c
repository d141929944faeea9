/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/octaves.h"

#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/duration.h"

#define BAR_WIDTH 40
#define FIRST_LOG2 (-20) /* the first octave ends at 2^-20 s, about a microsecond */

void octaves_add(struct octaves *octaves, const struct histogram *histogram)
{
    const struct histogram_layout *layout = histogram->layout;

    for (size_t i = 0; i < layout->n_buckets; i++) {
        octaves->top = (size_t)MAX(histogram_octave(layout, i) - FIRST_LOG2, 0);
        octaves->counts[octaves->top] += histogram->buckets[i];
        octaves->count += histogram->buckets[i];
    }
    octaves->sum_ns += histogram->sum_ns;
}

void octaves_print(struct buf *out, const struct octaves *octaves)
{
    size_t first = 0, end = N_OCTAVES;
    uint64_t most = 1;

    buf_printf(out, ": %" PRIu64 " samples", octaves->count);
    if (octaves->count > 0)
        buf_printf(out, ", %s in all, %s on average", duration_ns(octaves->sum_ns).text,
                   duration_ns(octaves->sum_ns / octaves->count).text);
    buf_putc(out, '\n');

    while (first < end && octaves->counts[first] == 0)
        first++;
    while (first < end && octaves->counts[end - 1] == 0)
        end--;
    for (size_t i = first; i < end; i++)
        most = MAX(most, octaves->counts[i]);
    for (size_t i = first; i < end; i++) {
        double bound = histogram_bound(FIRST_LOG2 + (int)i);
        int bar = (int)((octaves->counts[i] * BAR_WIDTH + most - 1) / most);

        buf_printf(out, "%10s -> %-8s : %-10" PRIu64 " |%-*.*s|\n", i > 0 ? duration_seconds(bound / 2).text : "0",
                   i < octaves->top ? duration_seconds(bound).text : "longer", octaves->counts[i], BAR_WIDTH, bar,
                   "****************************************");
    }
}
