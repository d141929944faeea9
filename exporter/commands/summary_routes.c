/* SPDX-License-Identifier: MIT */
#include "exporter/commands/summary_routes.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/json.h"
#include "exporter/summary/render.h"

#define SUMMARY_SECONDS 10
#define HISTORY_DEFAULT_SECONDS 60
#define UNIX_SECONDS_MAX 1e10

static int parse_seconds(const struct param *param, double min, uint64_t *ret_ns, struct error *error)
{
    double seconds;

    if (parse_decimal(param->value, min, HISTORY_SECONDS, &seconds) < 0)
        return error_set(error, -EINVAL, "%s must be a number of seconds from %g to %d", param->key, min,
                         HISTORY_SECONDS);
    *ret_ns = (uint64_t)(seconds * 1e9);
    return 0;
}

/* A + in an address arrives as a space, unless the client has escaped it. */
static int parse_time(const char *text, uint64_t *ret_ns, struct error *error)
{
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &date);
    double seconds = 0;
    char zone[8];

    if (rest && *rest == '.')
        seconds = strtod(rest, (char **)&rest);
    if (rest && strlen(rest) < sizeof(zone)) {
        snprintf(zone, sizeof(zone), "%s%s", *rest == ' ' ? "+" : "", rest + (*rest == ' '));
        rest = strptime(zone, "%z", &date);
        seconds -= (double)date.tm_gmtoff;
        seconds += (double)timegm(&date);
    }
    if (rest ? *rest != '\0' || seconds < 0 || seconds > UNIX_SECONDS_MAX
             : parse_decimal(text, 0, UNIX_SECONDS_MAX, &seconds) < 0)
        return error_set(error, -EINVAL, "to must be a time such as 2026-12-25T10:00:10Z, or seconds since 1970");

    uint64_t unix_ns = (uint64_t)(seconds * 1e9), offset_ns = clock_wall_offset_ns();
    *ret_ns = (int64_t)(unix_ns - offset_ns) > 0 ? unix_ns - offset_ns : 1;
    return 0;
}

static int parse_param(const struct param *param, struct question *question, struct error *error)
{
    uint64_t ago_ns = 0, now_ns = clock_now_ns();

    if (streq(param->key, "seconds"))
        return parse_seconds(param, 0.01, &question->length_ns, error);
    if (streq(param->key, "cgroup")) {
        question->cgroup = param->value;
        return 0;
    }
    if (!streq(param->key, "to") && !streq(param->key, "ago"))
        return error_set(error, -EINVAL, "unknown parameter '%.100s'; there are seconds, cgroup, to and ago",
                         param->key);
    if (question->to_ns != 0)
        return error_set(error, -EINVAL, "to and ago do not go together; keep one");
    if (streq(param->key, "to"))
        return parse_time(param->value, &question->to_ns, error);

    int r = parse_seconds(param, 0, &ago_ns, error);
    question->to_ns = now_ns > ago_ns ? now_ns - ago_ns : 1;
    return r;
}

static void write_summary(void *context, const struct summary *summary)
{
    buf_putc(context, '{');
    render_json_members(context, summary);
    buf_puts(context, "}\n");
}

void summary_routes_get_summary(struct diagnoser *diagnoser, const struct request *request, struct response *response)
{
    struct question question = {SUMMARY_SECONDS * NS_PER_SECOND};
    struct error error;
    int r = request_refuse_repeats(request, &error);

    for (size_t i = 0; r == 0 && i < request->n_params; i++)
        r = parse_param(&request->params[i], &question, &error);
    if (r == 0)
        r = diagnoser_answer(diagnoser, &question, write_summary, &response->body, &error);
    if (r == 0)
        response->content_type = "application/json";
    else if (r == -EINVAL || r == -ESRCH)
        response_fail(response, 400, "%s", error.text);
    else
        response_fail(response, r == -ENOENT ? 404 : 503, "%s", error.text);
}

static void take_waits(void *context, const struct activity *waits)
{
    struct window *kinds = context;

    for (size_t i = 0; i < kinds->n; i++)
        if (streq(kinds->activities[i].name, waits->name))
            memcpy(kinds->activities[i].buckets, waits->buckets, sizeof(waits->buckets));
}

static void write_record(struct buf *out, const struct history *history, const struct record *record,
                         uint64_t offset_ns)
{
    struct activity kinds[] = {
        {.name = "wakeup"}, {.name = "preempted"}, {.name = "low_priority"}, {.name = "throttled"}};

    history_visit(history, record, SUBJECT_WAITS, take_waits, &(struct window){.n = ARRAY_SIZE(kinds), kinds});
    json_open(out, NULL, '{');
    json_key(out, "from_unix");
    render_unix_time(out, record->from_ns + offset_ns);
    json_key(out, "to_unix");
    render_unix_time(out, record->to_ns + offset_ns);
    for (const struct activity *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
        size_t n = ACTIVITY_BUCKETS;

        while (n > 0 && kind->buckets[n - 1] == 0)
            n--;
        json_open(out, kind->name, '[');
        for (size_t i = 0; i < n; i++)
            json_number(out, NULL, kind->buckets[i]);
        buf_putc(out, ']');
    }
    buf_putc(out, '}');
}

void summary_routes_get_history(struct diagnoser *diagnoser, const struct request *request, struct response *response)
{
    const struct history *history = &diagnoser->registry->history;
    uint64_t length_ns = HISTORY_DEFAULT_SECONDS * NS_PER_SECOND, offset_ns = clock_wall_offset_ns();
    struct buf *out = &response->body;
    struct error error;
    int r = request_refuse_repeats(request, &error);

    for (const struct param *param = request->params; r == 0 && param < request->params + request->n_params; param++)
        r = streq(param->key, "seconds")
                ? parse_seconds(param, 0.01, &length_ns, &error)
                : error_set(&error, -EINVAL, "unknown parameter '%.100s'; there is only seconds", param->key);
    if (r < 0) {
        response_fail(response, 400, "%s", error.text);
        return;
    }
    if (!registry_lock(diagnoser->registry)) {
        response_fail(response, 503, "the tick is stuck; try again");
        return;
    }

    uint64_t now_ns = clock_now_ns();
    response->content_type = "application/json";
    buf_puts(out, "{\"now_unix\":");
    render_unix_time(out, now_ns + offset_ns);
    json_open(out, "records", '[');
    for (const struct record *one = history->records; one < history->records + history->n_records; one++)
        if (one->to_ns + length_ns > now_ns)
            write_record(out, history, one, offset_ns);
    buf_puts(out, "]}\n");
    registry_unlock(diagnoser->registry);
}
