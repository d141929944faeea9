/* SPDX-License-Identifier: MIT */
/* GET /summary and GET /history. */
#pragma once

#include "exporter/commands/diagnosis.h"

void summary_routes_get_summary(struct diagnoser *diagnoser, const struct request *request, struct response *response);
void summary_routes_get_history(struct diagnoser *diagnoser, const struct request *request, struct response *response);
