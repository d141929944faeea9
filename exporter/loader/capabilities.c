/* SPDX-License-Identifier: MIT */
#include "exporter/loader/capabilities.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <sys/capability.h>

#include "exporter/base/util.h"

void capability_list_add(struct capability_list *list, int capability, const char *flag, const char *purpose,
                         enum capability_span span)
{
    for (const struct capability_need *one = list->needs; one < list->needs + list->n; one++)
        if (one->capability == capability && streq(one->flag, flag) && streq(one->purpose, purpose))
            return;
    assert(list->n < CAPABILITY_NEEDS_MAX);
    list->needs[list->n++] = (struct capability_need){capability, flag, purpose, span};
}

uint64_t capabilities_held(void)
{
    cap_t sets = cap_get_proc();
    uint64_t held = 0;

    for (cap_value_t one = 0; sets && one < cap_max_bits(); one++) {
        cap_flag_value_t value = CAP_CLEAR;

        cap_get_flag(sets, one, CAP_EFFECTIVE, &value);
        held |= value == CAP_SET ? CAPABILITY_BIT(one) : 0;
    }
    cap_free(sets);
    return held;
}

int capabilities_set(uint64_t permitted, uint64_t effective)
{
    cap_t sets = cap_init();

    for (cap_value_t one = 0; sets && one < cap_max_bits(); one++) {
        cap_set_flag(sets, CAP_PERMITTED, 1, &one, permitted & CAPABILITY_BIT(one) ? CAP_SET : CAP_CLEAR);
        cap_set_flag(sets, CAP_EFFECTIVE, 1, &one, effective & CAPABILITY_BIT(one) ? CAP_SET : CAP_CLEAR);
    }

    int r = sets && cap_set_proc(sets) == 0 ? 0 : -errno;
    cap_free(sets);
    return r;
}

void capabilities_drop_bounding_set(void)
{
    if (!capability_is_held(CAP_SETPCAP))
        return;
    for (cap_value_t one = 0; one < cap_max_bits(); one++)
        cap_drop_bound(one);
}

void capability_put_name(struct buf *out, int capability)
{
    char *name = cap_to_name(capability);

    for (const char *at = name; at && *at; at++)
        buf_putc(out, (char)toupper((unsigned char)*at));
    cap_free(name);
}
