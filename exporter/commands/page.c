/* SPDX-License-Identifier: MIT */
#include "exporter/commands/page.h"

#include "config.h"
#include "exporter/base/util.h"

static const unsigned char page[] = {
#include "exporter/page.inc"
};

void page_render(struct buf *out, const char *telemetry_path)
{
    for (const char *at = (const char *)page, *rest; *at; at = rest) {
        if ((rest = skip_prefix(at, "@METRICS@"))) {
            buf_puts(out, telemetry_path); /* needs no escaping, as the flag allows no HTML markup */
        } else if ((rest = skip_prefix(at, "@VERSION@"))) {
            buf_puts(out, VERSION);
        } else {
            rest = strchrnul(at + 1, '@');
            buf_put(out, at, (size_t)(rest - at));
        }
    }
}
