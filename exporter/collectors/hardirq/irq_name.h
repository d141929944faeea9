/* SPDX-License-Identifier: MIT */
#pragma once

/* Takes the queue's number out of an interrupt handler's name, so that a device's queues share one: nvme0q3 is nvme0.
 */
void irq_name_merge_queues(char *name);
