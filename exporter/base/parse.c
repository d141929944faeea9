/* SPDX-License-Identifier: MIT */
#include "exporter/base/parse.h"

#include <errno.h>

#include "exporter/base/util.h"

/* Reads decimal digits and moves past them. Unlike strtoull it takes no sign and no space. */
static int take_digits(const char **text, uint64_t *ret)
{
    const char *at = *text;
    uint64_t value = 0;

    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value))
            return -ERANGE;
    if (at == *text)
        return -EINVAL;
    *text = at;
    *ret = value;
    return 0;
}

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret)
{
    uint64_t value;
    int r = take_digits(&text, &value);

    if (r < 0)
        return r;
    if (*text != '\0')
        return -EINVAL;
    if (value < min || value > max)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_decimal(const char *text, double min, double max, double *ret)
{
    char *end;
    double value = strtod(text, &end);

    if (text[strspn(text, "0123456789.")] != '\0' || end == text || *end != '\0')
        return -EINVAL;
    if (value < min || value > max)
        return -ERANGE;
    *ret = value;
    return 0;
}

/* The list is kept in order. */
static int add_id(struct id_list *list, uint32_t id)
{
    size_t at = 0;

    for (size_t step = ID_LIST_MAX; step > 0; step /= 2)
        if (at + step <= list->n && list->ids[at + step - 1] < id)
            at += step;
    if (at < list->n && list->ids[at] == id)
        return 0;
    if (list->n == ID_LIST_MAX)
        return -E2BIG;
    memmove(&list->ids[at + 1], &list->ids[at], (list->n++ - at) * sizeof(id));
    list->ids[at] = id;
    return 0;
}

static int take_range(const char **text, uint32_t min, uint32_t max, struct id_list *list)
{
    uint64_t first, last;
    int r = take_digits(text, &first);

    if (r < 0)
        return r;
    last = first;
    if (**text == '-') {
        ++*text;
        r = take_digits(text, &last);
    }
    if (r == 0 && (first < min || last < first || last > max))
        r = -ERANGE;
    for (uint64_t id = first; r == 0 && id <= last; id++)
        r = add_id(list, (uint32_t)id);
    return r;
}

int parse_id_list(const char *text, uint32_t min, uint32_t max, struct id_list *list)
{
    int r;

    /* Spaces and newlines are separators too, so that the output of pidof and pgrep can be passed as it is. */
    while ((r = take_range(&text, min, max, list)) == 0 && text[strspn(text, " \n")] != '\0')
        text += strspn(text, ", \n");
    return r;
}

static uint64_t take_unit_ns(const char **text)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1},         {"us", 1000},       {"\xc2\xb5s", 1000}, {"ms", 1000000},
                 {"s", 1000000000}, {"m", 60000000000}, {"h", 3600000000000}};

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        const char *rest = skip_prefix(*text, units[i].name);

        if (rest) {
            *text = rest;
            return units[i].ns;
        }
    }
    return 0;
}

/* Adds one number and its unit to *total_ns. */
static int take_term(const char **text, uint64_t *total_ns)
{
    uint64_t whole, ns;
    int r = take_digits(text, &whole);

    if (r < 0)
        return r;

    const char *fraction = *text + (**text == '.');
    size_t n_decimals = **text == '.' ? strspn(fraction, "0123456789") : 0;
    *text = fraction + n_decimals;
    uint64_t unit_ns = take_unit_ns(text);
    if (unit_ns == 0)
        return -EINVAL;
    if (__builtin_mul_overflow(whole, unit_ns, &ns) || __builtin_add_overflow(*total_ns, ns, total_ns))
        return -ERANGE;
    for (size_t i = 0; i < n_decimals; i++)
        if (__builtin_add_overflow(*total_ns, (uint64_t)(fraction[i] - '0') * (unit_ns /= 10), total_ns))
            return -ERANGE;
    return 0;
}

int parse_duration(const char *text, uint64_t min_ns, uint64_t max_ns, uint64_t *ret_ns)
{
    uint64_t total_ns = 0;
    int r = *text ? 0 : -EINVAL;

    for (text += streq(text, "0"); r == 0 && *text;)
        r = take_term(&text, &total_ns);
    if (r == 0 && (total_ns < min_ns || total_ns > max_ns))
        r = -ERANGE;
    if (r == 0)
        *ret_ns = total_ns;
    return r;
}
