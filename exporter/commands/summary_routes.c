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

void summary_routes_get_history(struct diagnoser *diagnoser, const struct request *request, struct response *response)
{
    uint64_t length_ns = HISTORY_DEFAULT_SECONDS * NS_PER_SECOND;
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

    response->content_type = "application/json";
    render_history(&response->body, &diagnoser->registry->history, length_ns, clock_now_ns(), clock_wall_offset_ns());
    registry_unlock(diagnoser->registry);
}
