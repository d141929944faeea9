/* SPDX-License-Identifier: MIT */
/* Weighted lists as RFC 9110 section 12 defines them: name;key=value;key="value";q=0.5, name... */
#include "exporter/http/negotiate.h"

#include <strings.h>

#include "exporter/base/util.h"

#define WEIGHT_MAX 1000

/* One item of a list. A word that is too long is truncated, but even then is longer than any that it could match. */
struct entry {
    char name[48];
    char version[16], proto[48], encoding[16];
    int weight;
};

static void skip_space(const char **at)
{
    *at += strspn(*at, " \t");
}

/* Reads a bare or quoted word and moves past it. */
static void take_word(const char **text, char *word, size_t size)
{
    size_t len = 0;

    skip_space(text);
    const char *at = *text;
    bool quoted = *at == '"';
    for (at += quoted; *at && !strchr(quoted ? "\"" : ",;= \t", *at); at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        if (len + 1 < size)
            word[len++] = *at;
    }
    word[len] = '\0';
    *text = at + (quoted && *at);
    skip_space(text);
}

/* Returns a q value in thousandths. A malformed one gives 0, which means "not acceptable". */
static int parse_weight(const char *text)
{
    int weight = 0, scale = WEIGHT_MAX;

    if (*text == '0' || *text == '1')
        weight = (*text++ - '0') * scale;
    if (*text == '.')
        for (text++; *text >= '0' && *text <= '9'; text++)
            weight += (*text - '0') * (scale /= 10);
    return *text == '\0' && weight <= WEIGHT_MAX ? weight : 0;
}

static void take_parameter(const char **at, struct entry *entry)
{
    char key[16], value[48] = "";

    take_word(at, key, sizeof(key));
    if (**at == '=') {
        ++*at;
        take_word(at, value, sizeof(value));
    }
    if (strcasecmp(key, "q") == 0)
        entry->weight = parse_weight(value);
    else if (strcasecmp(key, "version") == 0)
        snprintf(entry->version, sizeof(entry->version), "%.15s", value);
    else if (strcasecmp(key, "encoding") == 0)
        snprintf(entry->encoding, sizeof(entry->encoding), "%.15s", value);
    else if (strcasecmp(key, "proto") == 0)
        memcpy(entry->proto, value, sizeof(entry->proto));
}

static bool take_entry(const char **at, struct entry *entry)
{
    if (**at == '\0')
        return false;
    *entry = (struct entry){.weight = WEIGHT_MAX};
    take_word(at, entry->name, sizeof(entry->name));
    while (**at == ';') {
        ++*at;
        take_parameter(at, entry);
    }
    *at += strcspn(*at, ",");
    *at += **at == ',';
    return true;
}

static bool is_named(const struct entry *entry, const char *name)
{
    return strcasecmp(entry->name, name) == 0;
}

/* How closely an entry names a format: 0 for not at all. The closest one decides that format's weight. */
static int closeness(const struct entry *entry, enum format format)
{
    bool any_version = entry->version[0] == '\0';

    if (is_named(entry, "*/*"))
        return 1;
    if (format == FORMAT_TEXT && is_named(entry, "text/*"))
        return 2;
    if (format == FORMAT_TEXT && is_named(entry, "text/plain"))
        return any_version ? 3 : 4 * streq(entry->version, "0.0.4");
    if (format == FORMAT_OPENMETRICS && is_named(entry, "application/openmetrics-text"))
        return any_version ? 3 : 4 * streq(entry->version, "1.0.0");
    if (format == FORMAT_PROTOBUF && is_named(entry, "application/vnd.google.protobuf"))
        return 4 * (streq(entry->proto, "io.prometheus.client.MetricFamily") && streq(entry->encoding, "delimited"));
    return 0;
}

enum format negotiate_format(const char *accept)
{
    struct rank {
        int closeness, weight, position;
    } ranks[N_FORMATS] = {0};
    enum format best = FORMAT_TEXT;
    struct entry entry;

    for (int position = 0; take_entry(&accept, &entry); position++) {
        for (enum format format = 0; format < N_FORMATS; format++) {
            int match = closeness(&entry, format);
            struct rank *rank = &ranks[format];

            if (match > rank->closeness || (match > 0 && match == rank->closeness && entry.weight > rank->weight))
                *rank = (struct rank){match, entry.weight, position};
        }
    }
    for (enum format format = FORMAT_TEXT + 1; format < N_FORMATS; format++) {
        const struct rank *rank = &ranks[format];

        /* A client that matches this format only by a wildcard gets text, unless it has refused text. */
        if (rank->weight == 0 || (rank->closeness == 1 && ranks[best].weight > 0))
            continue;
        if (rank->weight > ranks[best].weight ||
            (rank->weight == ranks[best].weight &&
             (rank->position < ranks[best].position || ranks[best].closeness == 1)))
            best = format;
    }
    return best;
}

const char *format_content_type(enum format format)
{
    static const char *const types[N_FORMATS] = {
        [FORMAT_TEXT] = "text/plain; version=0.0.4; charset=utf-8",
        [FORMAT_OPENMETRICS] = "application/openmetrics-text; version=1.0.0; charset=utf-8",
        [FORMAT_PROTOBUF] =
            "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
    };

    return types[format];
}

bool negotiate_gzip(const char *accept_encoding)
{
    struct entry entry;
    bool by_wildcard = false;

    while (take_entry(&accept_encoding, &entry)) {
        if (is_named(&entry, "gzip") || is_named(&entry, "x-gzip"))
            return entry.weight > 0;
        if (is_named(&entry, "*"))
            by_wildcard = entry.weight > 0;
    }
    return by_wildcard;
}
