/* SPDX-License-Identifier: MIT */
/*
 * A process has not ended until all its descriptors are closed, and two kinds can take long. The kernel needs about a
 * tenth of a second to remove each uprobe or kprobe, one at a time. Closing a file on FUSE waits for the server. So a
 * child process keeps such descriptors open until the exporter has ended, and closes them last.
 *
 * Both functions ask the kernel what each descriptor is, so any thread may call them, whatever the others are doing.
 */
#pragma once

/* Call it when the exporter is about to end. It does nothing for a few probes, or for a second time. */
void linger_with_probes(void);

/*
 * Call it last of all. It may close the port, the probes and standard error, because a child that is stuck
 * (base/offload.h) shares all descriptors and would keep them open.
 */
void linger_with_files(void);
