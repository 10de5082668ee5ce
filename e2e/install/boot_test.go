//go:build docker

package install

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/quickstart"
)

const (
	// seedEnv holds a number that decides the order and the manner of the ten boots.
	seedEnv = "BRICKLAYER_SEED"

	// The first line is the manual's for a peer. The others name a first server that may be off.
	fstab = `localhost:/data /data/plain glusterfs defaults,_netdev 0 0
a:/data /data/by-name glusterfs defaults,_netdev,backup-volfile-servers=b:c 0 0
c:/data /data/optional glusterfs defaults,_netdev,nofail,backup-volfile-servers=a:b 0 0
`
	// link stands in for a network manager. It notes what is left of GlusterFS when the
	// network goes, and from then on the host is silent.
	link = `[Unit]
Wants=network.target
Before=network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=rm -f /var/left
ExecStop=sh -c '{ echo Left:; pgrep -l ^gluster; grep -e " /run/glusterd2/" -e fuse.glusterfs /proc/mounts; } >/var/left; ip link set eth0 down'
[Install]
WantedBy=multi-user.target
`
	// booted holds once anyone may log in.
	booted = "systemctl is-active multi-user.target glusterd2 | grep -cx active | grep -x 2; test ! -e /run/nologin"
	// mounted starts no mount: the boot must have.
	mounted = "systemctl is-active data-plain.mount; systemctl is-active data-optional.mount; systemctl is-active 'data-by\\x2dname.mount'"
)

// newSite has a volume in the fstab of each peer, and mounted nowhere.
func newSite(t *testing.T) hosts {
	h := hostsWithPackage(t)
	for _, name := range names() {
		h.on(name, install)
	}
	h.runMainJob()
	h.on("a", "umount "+quickstart.MountPoint)
	for _, name := range names() {
		h.on(name, "cat >>/etc/fstab <<'END'\n"+fstab+"END\ncat >/etc/systemd/system/link.service <<'END'\n"+link+"END\n"+
			"mkdir -p /data/plain /data/by-name /data/optional; systemctl daemon-reload; systemctl enable --now link")
	}
	h.requireNoOrderingCycle()
	return h
}

// requireNoOrderingCycle asks systemd, since a container's journal begins too late to show a boot's cycle.
func (h hosts) requireNoOrderingCycle() {
	h.t.Helper()
	verify := func(moreLines string) string {
		return h.on("a", `cd "$(mktemp -d)"; { cat /etc/fstab; echo '`+moreLines+`'; } >fstab
			printf '[Unit]\nWants=multi-user.target glusterd2-bricks.service glusterd2-mounts.target\n' >all.target
			unshare --mount sh -c 'mount --bind fstab /etc/fstab; systemd-analyze verify --man=no --generators=yes ./all.target 2>&1' || true`)
	}
	require.Contains(h.t, verify("a:/data /data/planted glusterfs x-systemd.before=glusterd2-bricks.service"), "ordering cycle")
	require.NotContains(h.t, verify(""), "ordering cycle")
}

func (h hosts) powerOn(name string) {
	outside(h.t, nil, "docker", "start", h.container(name))
}

// cutPower leaves the others with silence. The host keeps what it had not synced.
func (h hosts) cutPower(name string) {
	h.on(name, "ip link set eth0 down")
	outside(h.t, nil, "docker", "kill", h.container(name))
	outside(h.t, nil, "docker", "wait", h.container(name))
}

// shutDown requires that nothing of GlusterFS outlives the network.
func (h hosts) shutDown(name string) {
	h.t.Helper()
	const powerOff = "RTMIN+4"
	outside(h.t, nil, "docker", "kill", "--signal", powerOff, h.container(name))
	outside(h.t, nil, "timeout", fmt.Sprint(patience.Seconds()), "docker", "wait", h.container(name))
	require.Equal(h.t, "Left:", outside(h.t, nil, "sh", "-c", `docker cp "$0":/var/left - | tar -xO`, h.container(name)), "on %s", name)
}

// requireData reads, through every line of the fstab, the files that have their names as contents.
func (h hosts) requireData(name string, files []string) {
	h.t.Helper()
	h.until(name, mounted)
	for _, dir := range []string{"plain", "by-name", "optional"} {
		got := h.on(name, "cd /data/"+dir+"; findmnt -t fuse.glusterfs $PWD >/dev/null; cat "+strings.Join(files, " "))
		require.Equal(h.t, files, strings.Fields(got), "in /data/%s on %s", dir, name)
	}
}

// write returns once every brick has the file. A mount takes up to 3 s to reach a brick that has
// just started, and GlusterFS refuses a name that only one of two running replicas has.
func (h hosts) write(name, file string) {
	h.t.Helper()
	h.on(name, "echo "+file+" | dd of=/data/plain/"+file+" conv=fsync status=none")
	for _, name := range names() {
		h.until(name, "grep -x "+file+" /run/glusterd2/bricks/*/brick/"+file)
	}
}

func TestTenBootsInVariedOrderEachEndWithTheMountsInPlace(t *testing.T) {
	h := newSite(t)
	h.on("a", "mount /data/plain")
	files := []string{"boot-0"}
	h.write("a", files[0])
	h.on("a", ": >/var/log/glusterfs/data-plain.log")
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(seedEnv), "1"), 10, 64)
	require.NoError(t, err, seedEnv)
	random := rand.New(rand.NewPCG(seed, 0))
	shuffled := func() []string {
		order := names()
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		return order
	}
	for boot := 1; boot <= 10; boot++ {
		down, up := shuffled(), shuffled()
		var story []string
		for _, name := range down {
			// In two boots of three, all go down in the same way.
			if boot%3 == 1 || (boot%3 == 0 && random.IntN(2) == 0) {
				story = append(story, name+" loses power")
				h.cutPower(name)
			} else {
				story = append(story, name+" shuts down")
				h.shutDown(name)
			}
		}
		apart := random.IntN(2) == 0
		t.Logf("Boot %d: %s. Then %v come up, apart: %t.", boot, strings.Join(story, ", "), up, apart)
		for i, name := range up {
			h.powerOn(name)
			if apart {
				h.until(name, booted)
			}
			if apart && i == 1 {
				h.requireData(up[0], files)
				h.requireData(up[1], files)
			}
		}
		for _, name := range up {
			h.until(name, booted)
			h.requireData(name, files)
			require.Equal(t, "1", h.on(name, "grep -c 'Started running version' /var/log/glusterfs/data-plain.log; : >/var/log/glusterfs/data-plain.log"),
				"the plain line mounts at the first try on %s", name)
		}
		files = append(files, fmt.Sprint("boot-", boot))
		h.write(up[0], files[boot])
	}
	h.until("a", "glustercli volume wait data --within 10s")
}

func TestAPeerThatIsAloneForMinutesBootsAndMountsWhenTheOthersArrive(t *testing.T) {
	h := newSite(t)
	h.on("a", "mount /data/plain")
	h.write("a", "kept")
	for _, name := range names() {
		h.cutPower(name)
	}
	const state = "systemctl show -P ActiveState data-plain.mount"
	waits := func() {
		t.Helper()
		h.until("b", "test $("+state+") = activating; grep ' /data/plain fuse.glusterfs' /proc/mounts")
	}

	t.Log("The boot ends, and a shutdown does not wait for the mount either.")
	h.powerOn("b")
	h.until("b", booted+"; glustercli cluster status --json | grep members")
	waits()
	h.shutDown("b")
	h.powerOn("b")
	h.until("b", booted)

	t.Log("A mount that is stopped stays so. One that loses its daemon is tried again.")
	h.on("b", "systemctl stop data-plain.mount || true")
	h.until("b", "! systemctl show -P ActiveState glusterd2-remount@data-plain.service | grep -x 'activ.*'")
	h.on("b", "! "+state+" | grep -x 'activ.*'")
	h.on("b", "systemctl start --no-block data-plain.mount")
	waits()
	h.on("b", "pid=$(pgrep -f '^/usr/sbin/glusterfs .*/data/plain' | head -n1); systemctl restart glusterd2; tail --pid $pid -f /dev/null")
	waits()

	t.Log("A program waits with the mount, past systemd's default limit.")
	h.on("b", "systemd-run --unit reader --remain-after-exit cp /data/plain/kept /root/kept")
	h.until("b", "test $(ps -o etimes= -p $(systemctl show -P MainPID reader)) -gt 100")
	require.Equal(t, "activating", h.on("b", state))
	h.powerOn("c")
	h.until("b", "grep -x kept /root/kept")
	h.requireData("b", []string{"kept"})
	h.requireData("c", []string{"kept"})
}

func TestAShutdownUnderWritesStopsTheBricksFirst(t *testing.T) {
	h := newSite(t)
	for _, name := range []string{"a", "c"} {
		h.on(name, `systemctl start data-plain.mount; systemd-run --unit writer -p RequiresMountsFor=/data/plain sh -ec '
			while :; do dd if=/dev/urandom of=/data/plain/`+name+` bs=64k count=4 conv=fsync,notrunc status=none; echo >>/root/writes; done'`)
	}
	progress := func() {
		t.Helper()
		h.until("a", "test -s /root/writes; rm /root/writes")
		h.until("a", "systemctl is-active writer; test -s /root/writes")
	}
	progress()
	// Like most services that a distribution ships, it knows nothing of the mount. And it is slow to stop.
	h.on("c", `systemd-run --unit saver --remain-after-exit -p After=remote-fs.target -p 'ExecStop=sh -c "sleep 3; touch /data/plain/saved"' true`)

	h.shutDown("c")
	h.on("a", "test -e /data/plain/saved")
	progress()
	log := h.on("a", "cat /var/log/glusterfs/data-plain.log")
	require.Contains(t, log, "disconnected from client")
	require.NotRegexp(t, `has not responded|timed out`, log)

	h.powerOn("c")
	h.until("c", mounted)
	progress()
	h.on("a", "systemctl stop writer")
	h.until("a", "glustercli volume wait data --within 10s")
	journal := h.on("c", "journalctl -q -u writer")
	require.Contains(t, journal, "Stopped", "the journal has the last boot")
	require.NotContains(t, journal, "dd:")

	t.Log("The bricks' unit takes the peer down by hand.")
	h.on("c", "systemctl stop glusterd2-bricks; ! pgrep -x 'glusterd2|glusterfsd'")
	h.on("c", "! grep ' /run/glusterd2/' /proc/mounts")
	h.on("c", "systemctl start glusterd2")
	h.until("c", "pgrep -x glusterfsd; systemctl is-active glusterd2-bricks")
}
