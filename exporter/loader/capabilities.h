/* SPDX-License-Identifier: MIT */
/* The Linux capabilities that this process has, and lists of those that its flags need. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#include "metrics/buf.h"

#define CAPABILITY_BIT(capability) (1ULL << (capability))
#define CAPABILITY_NEEDS_MAX 24

enum capability_span {
    CAPABILITY_AT_START, /* given up once the probes are attached */
    CAPABILITY_KEPT,
};

struct capability_list {
    size_t n;
    struct capability_need {
        int capability;
        const char *flag, *purpose;
        enum capability_span span;
    } needs[CAPABILITY_NEEDS_MAX];
};

/* `purpose` completes "needs CAP_X ...". */
void capability_list_add(struct capability_list *list, int capability, const char *flag, const char *purpose,
                         enum capability_span span);

/* The effective set, as a CAPABILITY_BIT for each. */
uint64_t capabilities_held(void);

static inline bool capability_is_held(int capability)
{
    return capabilities_held() & CAPABILITY_BIT(capability);
}

/* Replaces the permitted and the effective set, and empties the inheritable one. Returns 0 or -errno. */
int capabilities_set(uint64_t permitted, uint64_t effective);

/* Empties the bounding set, if this process may. */
void capabilities_drop_bounding_set(void);

/* Appends a name such as CAP_BPF. */
void capability_put_name(struct buf *out, int capability);
