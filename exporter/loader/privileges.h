/* SPDX-License-Identifier: MIT */
/* Giving up root and the capabilities once the probes are attached. */
#pragma once

#include <sys/types.h>

#include "exporter/base/error.h"
#include "exporter/base/log.h"
#include "exporter/loader/capabilities.h"

struct account {
    uid_t uid;
    gid_t gid;
    bool is_default; /* --user was left at nobody */
};

/* Fails for a --user that does not exist. */
int privileges_find_account(const char *user, struct account *ret, struct error *error);

/*
 * Becomes the account if root, gives up every capability that neither `needs` nor this kernel calls for, and logs what
 * is left at `level`. No other thread may exist. `map_fd` is any BPF map, to find out whether using one takes a
 * capability.
 */
int privileges_drop(const struct account *account, const struct capability_list *needs, int map_fd,
                    enum log_level level, struct error *error);
