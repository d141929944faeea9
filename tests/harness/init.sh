#!/bin/sh
# The first process of a guest. Any failure ends it, which panics the kernel and so stops QEMU.
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
mount -t securityfs securityfs /sys/kernel/security
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing || echo "init: no tracefs, as under lockdown"

for module in /modules/*.ko; do
    insmod "$module"
done

ip link set lo up
# The address to which QEMU's user network forwards.
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up

# scripts/guest sets this on the kernel's command line.
if [ -n "${GUEST_SHELL:-}" ]; then
    setsid cttyhack sh || true
    poweroff -f
fi
exec guest_agent
