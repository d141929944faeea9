/* SPDX-License-Identifier: MIT */
/* Giving up root and the capabilities once the probes are attached. */
#pragma once

#include "exporter/base/error.h"
#include "exporter/loader/capabilities.h"

/* Fails for a --user that does not exist. Call it before attaching anything. */
int privileges_check_user(const char *user, struct error *error);

/*
 * Becomes `user` if root, gives up every capability that neither `needs` nor this kernel calls for, and logs what is
 * left. Call it before any thread starts. `map_fd` is any BPF map, to find out whether using one takes a capability.
 */
int privileges_drop(const char *user, const struct capability_list *needs, int map_fd, struct error *error);
