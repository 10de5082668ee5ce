//go:build docker

package install

import "github.com/stretchr/testify/require"

// checkGenerator covers the lines of an fstab that no container can mount.
func (h hosts) checkGenerator() {
	// systemd passes over disks while /sys is read-only.
	got := h.on("a", `cd "$(mktemp -d)"; mkdir normal early
cat >fstab <<'END'
#localhost:/old  /mnt/old        glusterfs  defaults,_netdev  0 0
localhost:/data  /mnt/my\040data glusterfs
localhost:/data  /mnt/hurried    glusterfs  nofail,x-systemd.mount-timeout=30  0 0
localhost:/data  /mnt/later      glusterfs  noauto  0 0
localhost:/data  /mnt/asked      glusterfs  x-systemd.wanted-by=some.service  0 0
localhost:/data  /mnt/own        glusterfs  defaults  0 0
UUID=1           /srv/needed     xfs        defaults  0 0
UUID=2           /srv/optional   xfs        defaults,nofail  0 0
UUID=3           /srv/remote     xfs        nofail,_netdev  0 0
UUID=4           /srv/cluster    ocfs2      nofail  0 0
END
export SYSTEMD_PROC_CMDLINE='systemd.volatile=state systemd.mount-extra=tmpfs:/mnt/extra:tmpfs'
SYSTEMD_FSTAB=$PWD/fstab unshare --mount sh -c 'mount -t tmpfs none /sys
	mount -t tmpfs none /run/systemd/system; echo [Mount] >/run/systemd/system/mnt-own.mount
	/lib/systemd/system-generators/glusterd2-fstab-generator $PWD/normal $PWD/early'
grep -rE '^(After=srv|Before=(gluster|.*-fs)|OnFailure|TimeoutSec|Type=tmpfs|Wants=gluster)' early normal | LC_ALL=C sort`)
	require.Equal(h.t, `early/mnt-asked.mount:TimeoutSec=infinity
early/mnt-hurried.mount:TimeoutSec=30s
early/mnt-later.mount:TimeoutSec=infinity
early/mnt-my\x20data.mount:TimeoutSec=infinity
normal/glusterd2-bricks.service.d/glusterd2.conf:After=srv-optional.mount
normal/mnt-asked.mount.d/glusterd2.conf:Before=glusterd2-mounts.target
normal/mnt-asked.mount.d/glusterd2.conf:OnFailure=glusterd2-remount@mnt-asked.service
normal/mnt-hurried.mount.d/glusterd2.conf:OnFailure=glusterd2-remount@mnt-hurried.service
normal/mnt-later.mount.d/glusterd2.conf:Before=glusterd2-mounts.target
normal/mnt-my\x20data.mount.d/glusterd2.conf:Before=glusterd2-mounts.target
normal/mnt-my\x20data.mount.d/glusterd2.conf:OnFailure=glusterd2-remount@mnt-my\x20data.service
normal/remote-fs.target.d/glusterd2.conf:Wants=glusterd2-await@mnt-my\x20data.service`, got)
}
