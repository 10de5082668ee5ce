//go:build docker

package install

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	install = "DEBIAN_FRONTEND=noninteractive apt-get install -qy --reinstall --no-install-recommends /root/bricklayer.deb"
	// dataPath prints the bricks' processes and mounts.
	dataPath = "pgrep -x glusterfsd; grep ' /run/glusterd2/' /proc/1/mountinfo"
	mainPID  = "systemctl is-active glusterd2; systemctl show -P MainPID glusterd2"
)

// hostsWithPackage has the package on each host, not yet installed.
func hostsWithPackage(t *testing.T) hosts {
	debs, err := filepath.Glob(top + "/dist/bricklayer_*.deb")
	require.NoError(t, err)
	require.Len(t, debs, 1)
	h := newHosts(t)
	h.copyIn(debs[0], "/root/bricklayer.deb")
	return h
}

func TestThePackageRunsTheMainJobAndKeepsItsData(t *testing.T) {
	h := hostsWithPackage(t)

	t.Log("An install leaves a stock glusterd running, and a start of glusterd2 stops it.")
	h.on("c", "systemctl start glusterd")
	for _, name := range names() {
		// The image leaves man pages out.
		h.on(name, "rm -f /etc/dpkg/dpkg.cfg.d/99mmdebstrap; "+install)
	}
	const states = "systemctl is-active glusterd glusterd2 || true"
	require.Equal(t, "active\ninactive", h.on("c", states))
	h.on("c", "systemctl enable --now glusterd2")
	require.Equal(t, "inactive\nactive", h.on("c", states))

	h.runMainJob()
	h.checkFiles()
	bricks := h.on("b", dataPath)

	t.Log("An upgrade waits for a rollout, which systemd sees as one running service.")
	pid := h.on("b", mainPID)
	require.Contains(t, h.on("b", install), "glustercli cluster rollout")
	h.on("a", "glustercli cluster rollout")
	h.until("b", `test "$(journalctl -u glusterd2 | grep -c 'glusterd2 is starting')" = 2; systemctl is-active glusterd2`)
	require.Equal(t, pid, h.on("b", mainPID))

	t.Log("Bricks outlive a stop, and a daemon is ready without quorum.")
	for _, name := range names() {
		h.on(name, "systemctl stop glusterd2")
	}
	h.requireWriteReachesEveryBrick("stopped")
	for _, name := range names() {
		h.on(name, "systemctl start glusterd2; glustercli cluster status --json | grep members")
	}
	h.on("b", "systemctl restart glusterd2")
	require.Equal(t, bricks, h.on("b", dataPath))

	t.Log("A purge keeps the state and the bricks, and a new install takes them up.")
	const kept = "cat /var/lib/glusterd2/auth; grep peer-id /var/lib/glusterd2/identity.json; find /srv/bricks -name '*.img'; " + dataPath
	before := h.on("b", kept)
	h.on("b", "apt-get purge -qy bricklayer; test ! -e /etc/glusterd2; test ! -e /usr/sbin/glusterd2; ! pgrep -x glusterd2")
	require.Equal(t, before, h.on("b", kept))
	h.requireWriteReachesEveryBrick("purged")
	h.on("b", install+"; systemctl is-enabled glusterd2")
	h.until("b", "glustercli volume wait data --within 10s")
	require.Equal(t, before, h.on("b", kept))

	h.checkRotation()
}

func (h hosts) checkFiles() {
	h.on("a", "systemd-analyze verify --man=no glusterd2.service glusterd2-bricks.service")
	h.checkGenerator()
	require.Empty(h.t, h.on("a", "dpkg --verify bricklayer; glusterd2 --check 2>&1 >/dev/null"))
	require.Equal(h.t, outside(h.t, nil, top+"/bin/glusterd2", "--version"), h.on("a", "glusterd2 --version"))
	h.on("a", "zgrep -q -e --join /usr/share/man/man8/glusterd2.8.gz; zgrep -q -e --replica /usr/share/man/man1/glustercli-volume-create.1.gz")
	for program, typed := range map[string][2]string{"glustercli": {"vol", "volume"}, "glusterd2": {"--jo", "--join"}} {
		require.Contains(h.t, h.on("a", `bash -c '. /usr/share/bash-completion/completions/`+program+`; complete -p `+program+`'; `+program+" __complete "+typed[0]), typed[1])
	}
}

// checkRotation requires that a running brick goes on logging to a fresh file.
func (h hosts) checkRotation() {
	const log = "cd /var/log/glusterd2/bricks; log=$(echo *.log); "
	h.on("c", log+`first=$(head -n1 $log); logrotate --force /etc/logrotate.d/bricklayer
		zcat $log.1.gz | grep -qxF "$first"; ! grep -qxF "$first" $log`)
	h.on("c", "mount -t glusterfs c:/data /mnt")
	h.until("c", log+`grep -q 'accepted client' $log; test "$(tr -dc '\0' <$log | wc -c)" = 0`)
}
