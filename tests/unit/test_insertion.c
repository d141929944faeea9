/* SPDX-License-Identifier: MIT */
/* Each form that the kernel's insertion function has had, of which the guests have only the last. */
#include <bpf/btf.h>
#include <errno.h>

#include "exporter/collectors/sched_ext/insertion.h"
#include "tests/unit/unit.h"

#define PARAMETERS_MAX 8

static const struct row {
    const char *function;
    const char *parameters[PARAMETERS_MAX]; /* "*NAME" points to a struct, and any other is a number of that name */
    int result;
    struct insertion_arguments arguments;
} rows[] = {
    {"dispatch_enqueue", {"*scx_dispatch_q", "*task_struct", "enq_flags"}, 0, {0, 1, 2}},
    {"dispatch_enqueue", {"*scx_sched", "*scx_dispatch_q", "*task_struct", "enq_flags"}, 0, {1, 2, 3}},
    {"dispatch_enqueue", {"*scx_sched", "*rq", "*scx_dispatch_q", "*task_struct", "enq_flags"}, 0, {2, 3, 4}},
    {"scx_dispatch_enqueue",
     {"*scx_sched", "*rq", "*scx_dispatch_q", "*task_struct", "slice", "vtime", "enq_flags"},
     0,
     {2, 3, 6}},
    {"dispatch_enqueue", {"dsq_id", "*task_struct", "enq_flags"}, -ENOENT},
    {"dispatch_enqueue", {"*scx_dispatch_q", "*task_struct"}, -ENOENT},
    {"dispatch_dequeue", {"*scx_dispatch_q", "*task_struct", "enq_flags"}, -ENOENT},
};

static struct btf *describe(const struct row *row)
{
    struct btf *btf = btf__new_empty();
    int number = btf__add_int(btf, "u64", 8, 0), types[PARAMETERS_MAX];
    size_t n = 0;

    for (; n < PARAMETERS_MAX && row->parameters[n]; n++) {
        const char *pointee = skip_prefix(row->parameters[n], "*");

        types[n] = pointee ? btf__add_ptr(btf, btf__add_const(btf, btf__add_struct(btf, pointee, 0))) : number;
    }

    int prototype = btf__add_func_proto(btf, 0);
    for (size_t i = 0; i < n; i++)
        btf__add_func_param(btf, types[i] == number ? row->parameters[i] : "pointer", types[i]);
    btf__add_func(btf, row->function, BTF_FUNC_STATIC, prototype);
    return btf;
}

TEST(each_form_has_its_arguments_or_is_refused)
{
    for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        struct btf *btf = describe(row);
        struct insertion found = {row->function};

        assert_int_equal(insertion_find(btf, &found), row->result);
        assert_string_equal(found.function, row->function);
        assert_memory_equal(&found.arguments, &row->arguments, sizeof(found.arguments));
        btf__free(btf);
    }
}

RUN_TESTS(CASE(each_form_has_its_arguments_or_is_refused))
