/* SPDX-License-Identifier: MIT */
#include "exporter/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "exporter/base/log_queue.h"
#include "metrics/text.h"

static enum log_level least_level = LOG_LEVEL_INFO;
static enum log_format line_format = LOG_FORMAT_LOGFMT;

void log_configure(enum log_level least, enum log_format format)
{
    least_level = least;
    line_format = format;
}

bool log_enabled(enum log_level level)
{
    return level >= least_level;
}

static bool is_bare_word(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at <= ' ' || *at >= 0x7f || strchr("\"=\\", *at))
            return false;
    return *text != '\0';
}

static void put_pair(struct buf *line, const char *key, const char *value)
{
    if (line_format == LOG_FORMAT_JSON)
        buf_printf(line, "%c\"%s\":", line->len ? ',' : '{', key);
    else
        buf_printf(line, "%s%s=", line->len ? " " : "", key);

    if (line_format == LOG_FORMAT_LOGFMT && is_bare_word(value))
        buf_puts(line, value);
    else
        text_put_quoted(line, value);
}

static void put_time(struct buf *line)
{
    struct timespec now;
    struct tm utc;
    char text[48];

    clock_gettime(CLOCK_REALTIME, &now);
    size_t len = strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(text + len, sizeof(text) - len, ".%03ldZ", now.tv_nsec / 1000000);
    put_pair(line, "time", text);
}

void log_write(enum log_level level, const char *message, ...)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    AUTO_BUF line = {0};
    va_list pairs;

    if (!log_enabled(level))
        return;
    put_time(&line);
    put_pair(&line, "level", level_names[level]);
    put_pair(&line, "msg", message);
    va_start(pairs, message);
    for (const char *key; (key = va_arg(pairs, const char *));)
        put_pair(&line, key, va_arg(pairs, const char *));
    va_end(pairs);
    buf_puts(&line, line_format == LOG_FORMAT_JSON ? "}\n" : "\n");
    log_queue_add(line.data, line.error ? 0 : line.len);
}
