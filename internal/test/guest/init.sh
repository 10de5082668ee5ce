#!/bin/sh
# Process 1 of the guest. It sits in the job directory, beside the command.
set -e
trap 'busybox poweroff -f' EXIT
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin DM_DISABLE_UDEV=1

busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
modules=/usr/lib/uml/modules/$(uname -r)/kernel
for m in drivers/md/dm-mod drivers/md/dm-bufio drivers/md/dm-bio-prison \
	drivers/md/persistent-data/dm-persistent-data drivers/md/dm-thin-pool drivers/block/loop fs/fuse/fuse; do
	busybox insmod "$modules/$m.ko"
done
ln -s /proc/self/fd /dev/fd
mkdir /dev/shm
busybox hostname guest
busybox ip link set lo up

for d in /run /tmp /mnt /dev/shm /etc/lvm /var/log /var/lib; do
	if [ -d $d ]; then busybox mount -t tmpfs tmpfs $d; fi
done
if [ -d /etc/lvm ]; then
	# There is no udev. Locking memory and asynchronous I/O are slow on this kernel.
	echo 'devices { obtain_device_list_from_udev=0 } global { use_aio=0 }
	activation { udev_sync=0 udev_rules=0 reserved_memory=0 mlock_filter=["/"] }' >/etc/lvm/lvm.conf
fi
mkdir /run/lock /run/job /run/host
busybox mount -t hostfs -o "${0%/*}" hostfs /run/job
busybox mount -t hostfs -o ro,/ hostfs /run/host

cd /tmp
status=0
sh /run/job/command </dev/null >/run/job/out 2>&1 || status=$?
echo $status >/run/job/status
busybox sync /run/job/out /run/job/status
