/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched_ext/insertion.h"

#include <bpf/btf.h>
#include <errno.h>

#include "exporter/base/util.h"

#define ABSENT INSERTION_ARGUMENTS_MAX

static const struct btf_type *without_qualifiers(const struct btf *btf, __u32 id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    while (btf_is_mod(type) || btf_is_typedef(type))
        type = btf__type_by_id(btf, type->type);
    return type;
}

static bool points_to(const struct btf *btf, const struct btf_param *parameter, const char *struct_name)
{
    const struct btf_type *type = without_qualifiers(btf, parameter->type);

    return btf_is_ptr(type) &&
           streq(btf__name_by_offset(btf, without_qualifiers(btf, type->type)->name_off), struct_name);
}

static bool find_arguments(const struct btf *btf, const struct btf_type *prototype, struct insertion_arguments *ret)
{
    *ret = (struct insertion_arguments){ABSENT, ABSENT, ABSENT};
    for (__u32 i = 0; i < btf_vlen(prototype) && i < INSERTION_ARGUMENTS_MAX; i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];

        if (points_to(btf, parameter, "scx_dispatch_q"))
            ret->queue = i;
        else if (points_to(btf, parameter, "task_struct"))
            ret->task = i;
        else if (streq(btf__name_by_offset(btf, parameter->name_off), "enq_flags"))
            ret->flags = i;
    }
    return ret->queue != ABSENT && ret->task != ABSENT && ret->flags != ABSENT;
}

int insertion_find(const struct btf *btf, struct insertion *ret)
{
    static const char *const names[] = {"scx_dispatch_enqueue", "dispatch_enqueue"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int id = btf__find_by_name_kind(btf, names[i], BTF_KIND_FUNC);
        struct insertion_arguments arguments;

        if (id >= 0 && find_arguments(btf, btf__type_by_id(btf, btf__type_by_id(btf, (__u32)id)->type), &arguments)) {
            *ret = (struct insertion){names[i], arguments};
            return 0;
        }
    }
    return -ENOENT;
}
