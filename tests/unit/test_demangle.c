/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/demangle.h"
#include "metrics/buf.h"
#include "tests/unit/unit.h"

TEST(names_of_cpp_and_rust_are_demangled_and_others_kept)
{
    static const char *const cases[][2] = {
        {"_ZN4shop4TillIiE4waitEl", "shop::Till<int>::wait"},
        {"_ZN4shop4waitEl.isra.0", "shop::wait"},
        {"main", "main"},
        {"_ZN3std6thread5sleep17h0123456789abcdefE", "std::thread::sleep"},
        {"_ZN4core3ptr13drop$LT$T$GT$17h0123456789abcdefE.llvm.123", "core::ptr::drop<T>"},
        {"_Zebra", "_Zebra"},
        {"_RNvNtCs1234_4shop4till4wait", "shop::till::wait"},
        {"_Rest", "_Rest"},
    };
    char *names[ARRAY_SIZE(cases) + 1] = {NULL};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        names[i + 1] = strdup(cases[i][0]);
    demangle_names(names, ARRAY_SIZE(names));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_string_equal(names[i + 1], cases[i][1]);
        free(names[i + 1]);
    }
}

/* Returns the length of what becomes of the name. The one before it must not suffer. */
static size_t demangled_length(const char *name)
{
    char *names[] = {strdup("_Z1fv"), strdup(name)};

    demangle_names(names, ARRAY_SIZE(names));
    assert_string_equal(names[0], "f");

    size_t len = strlen(names[1]);
    free(names[0]);
    free(names[1]);
    return len;
}

TEST(a_name_that_loops_without_output_stays_mangled)
{
    /* The path of an impl is parsed but not printed, and this one binds 62^10 lifetimes. */
    const char *name = "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c";

    assert_int_equal(demangled_length(name), strlen(name));
}

TEST(a_name_that_expands_without_end_is_cut)
{
    assert_int_equal(demangled_length("_RINvC1a1bFGzzzzzzzzzz_EuE"), DEMANGLED_LEN - 1);
}

TEST(deep_nesting_does_no_harm)
{
    AUTO_BUF name = {0};

    buf_puts(&name, "_RINvC1a1b");
    for (int i = 0; i < 100000; i++)
        buf_putc(&name, 'R');
    buf_puts(&name, "uE");
    assert_true(demangled_length(buf_string(&name)) > 0);
    assert_true(demangled_length("_RNvB_1a") > 0); /* refers to itself */
}

RUN_TESTS(CASE(names_of_cpp_and_rust_are_demangled_and_others_kept),
          CASE(a_name_that_loops_without_output_stays_mangled), CASE(a_name_that_expands_without_end_is_cut),
          CASE(deep_nesting_does_no_harm))
