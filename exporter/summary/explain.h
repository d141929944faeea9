/* SPDX-License-Identifier: MIT */
/* Turns a verdict into a finding: its culprits, its text and its cure. Each kind of cause has a file of its own. */
#pragma once

#include "exporter/summary/cure.h"

void explain_neighbor(const struct situation *situation, struct finding *finding);
void explain_quota(const struct situation *situation, struct finding *finding);
void explain_self(const struct situation *situation, struct finding *finding);
void explain_placement(const struct situation *situation, struct finding *finding);
/* All other causes. */
void explain_system(const struct situation *situation, struct finding *finding);
