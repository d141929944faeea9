/* SPDX-License-Identifier: MIT */
/* Hands an answer's body to libmicrohttpd, which holds it until the client has read it. */
#pragma once

#include <microhttpd.h>

#include "metrics/buf.h"

/*
 * Takes over the body, and sets *ret_bytes to the memory that it holds. With `packs`, the body is held compressed and
 * is unpacked as the client reads it. Returns NULL when out of memory.
 */
struct MHD_Response *body_to_reply(struct buf *body, bool packs, size_t *ret_bytes);
