/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/match.h"
#include "exporter/collectors/hardirq/irq_name.h"
#include "tests/unit/unit.h"

TEST(a_device_s_queues_share_a_name)
{
    static const char *const cases[][2] = {
        {"nvme0q3", "nvme0"},
        {"eth0-TxRx-12", "eth0-TxRx"},
        {"virtio1-input.0", "virtio1-input"},
        {"mlx5_comp12@pci:0000:3b:00.0", "mlx5_comp@pci:0000:3b:00.0"},
        {"megasas0-msix7", "megasas0-msix"},
        {"ttyS0", "ttyS0"},
        {"i8042", "i8042"},
        {"0000:00:1f.2", "0000:00:1f.2"},
        {"7", "7"},
        {"", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char name[64];

        snprintf(name, sizeof(name), "%s", cases[i][0]);
        irq_name_merge_queues(name);
        assert_string_equal(name, cases[i][1]);
    }
}

TEST(a_name_picks_one_symbol_or_says_why_not)
{
    static const char *const symbols[] = {
        "one.isra.0", "one.isra.0.cold", "two.isra.0", "two.constprop.0.isra.1", "twin",
        "twin",       "piece.part.0",    "both",       "both.constprop.3"};
    static const struct {
        const char *typed;
        int result;
        const char *text;
    } cases[] = {
        {"one", 0, "one.isra.0"},
        {"two.isra.0", 0, "two.isra.0"},
        {"both", 0, "both"},
        {"two", -ENOTUNIQ, "two.isra.0, two.constprop.0.isra.1"},
        {"twin", -ENOTUNIQ, "2 different functions"},
        {"piece", -ENOENT, "no function piece"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct match match = {.nearest.typed = cases[i].typed};
        struct candidate chosen;
        struct error error;

        for (size_t place = 0; place < ARRAY_SIZE(symbols); place++)
            match_offer(&match, symbols[place], place);
        assert_int_equal(match_choose(&match, "here", &chosen, &error), cases[i].result);
        if (cases[i].result == 0)
            assert_string_equal(chosen.name, cases[i].text);
        else
            assert_contains(error.text, cases[i].text);
    }
}

RUN_TESTS(CASE(a_device_s_queues_share_a_name), CASE(a_name_picks_one_symbol_or_says_why_not))
