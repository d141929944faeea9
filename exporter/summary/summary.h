/* SPDX-License-Identifier: MIT */
/*
 * The diagnosis: who is hurt, by whom, and what to do. It takes what happened between two ticks and the cgroups'
 * settings, and does no I/O. /summary, the page and --report all show its result. docs/summary.md gives the rules.
 */
#pragma once

#include "exporter/summary/finding.h"

/* Asks for the settings that summary_make may need. The situation's own are not used. */
void summary_want_settings(const struct situation *situation, struct settings *settings);

/* The summary points into the situation. A failure is left in ret->error. */
void summary_make(const struct situation *situation, struct summary *ret);
void summary_free(struct summary *summary);
#define AUTO_SUMMARY __attribute__((cleanup(summary_free))) struct summary
