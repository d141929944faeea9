/* SPDX-License-Identifier: MIT */
#include "metrics/text.h"
#include "tests/unit/unit.h"

#define MARK "\xef\xbf\xbd"

TEST(outside_text_becomes_printable_and_stays_distinct)
{
    static const char *const cases[][2] = {
        {"", "\"\""},
        {"a\\x2db \"c\"", "\"a\\\\x2db \\\"c\\\"\""},
        {"\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80", "\"\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80\""},
        {"cut\xe6\x97", "\"cut" MARK "e6" MARK "97\""},
        {"\n\r\x1b\x7f", "\"" MARK "0a" MARK "0d" MARK "1b" MARK "7f\""},
        {"\xc2\x9b", "\"" MARK "c2" MARK "9b\""},                             /* a terminal's one-byte escape */
        {"\xc0\xaf", "\"" MARK "c0" MARK "af\""},                             /* overlong */
        {"\xe0\x83\xa9", "\"" MARK "e0" MARK "83" MARK "a9\""},               /* overlong, of a printable character */
        {"\xf0\x86\x97\xa5", "\"" MARK "f0" MARK "86" MARK "97" MARK "a5\""}, /* the same in four bytes */
        {"\xed\xa0\x80", "\"" MARK "ed" MARK "a0" MARK "80\""},               /* a surrogate */
        {"\xf4\x90\x80\x80", "\"" MARK "f4" MARK "90" MARK "80" MARK "80\""}, /* past Unicode */
        {"\xff", "\"" MARK "ff\""},
        {MARK "ff", "\"" MARK "ef" MARK "bf" MARK "bdff\""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUF out = {0};

        text_put_quoted(&out, cases[i][0]);
        assert_string_equal(buf_string(&out), cases[i][1]);
    }
}

RUN_TESTS(CASE(outside_text_becomes_printable_and_stays_distinct))
