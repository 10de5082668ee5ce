// These tests show what every driver must do. They try the one that the
// environment chooses.
package site_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/drivers"
	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

const (
	patience = 30 * time.Second
	tick     = 10 * time.Millisecond
)

func newHosts(t *testing.T, names ...string) (host.Network, []host.Host) {
	t.Helper()
	n, err := drivers.Need(t)(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	var hosts []host.Host
	for _, name := range names {
		h, err := n.AddHost(name)
		require.NoError(t, err)
		hosts = append(hosts, h)
	}
	return n, hosts
}

func sh(t *testing.T, h host.Host, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	result, err := host.Run(ctx, h, host.Command{Args: []string{"sh", "-ec", script}})
	require.NoError(t, err)
	return strings.TrimSpace(result.Stdout)
}

// connect returns both ends of a connection from the network to a host.
func connect(t *testing.T, n host.Network, h host.Host) (near, far net.Conn) {
	t.Helper()
	var listener net.Listener
	require.NoError(t, site.Within(func() (err error) {
		listener, err = net.Listen("tcp4", ":0")
		return err
	}, site.NetOf(h)))
	defer listener.Close()
	port := netip.MustParseAddrPort(listener.Addr().String()).Port()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	near, err := n.DialContext(ctx, "tcp", netip.AddrPortFrom(h.Address(), port).String())
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func readByte(conn net.Conn, wait time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

// mountImage mounts a new image on a host, and returns its loop device.
func mountImage(t *testing.T, h host.Host) site.Loop {
	t.Helper()
	sh(t, h, "cd /srv/bricks; truncate -s 20M disk.img; mkfs.ext4 -q disk.img; mount -o loop disk.img /mnt")
	loops, err := site.LoopsOf(h)
	require.NoError(t, err)
	require.Len(t, loops, 1)
	require.True(t, loops[0].Attached())
	return loops[0]
}

func TestAHostHasItsOwnNameProcessesAndFiles(t *testing.T) {
	_, hosts := newHosts(t, "a", "b")
	a, b := hosts[0], hosts[1]
	require.Equal(t, "a", sh(t, a, "uname -n"))
	require.Equal(t, "cat", sh(t, a, "cat /proc/1/comm"))
	require.Equal(t, []string{b.Address().String(), "b"}, strings.Fields(sh(t, a, "getent hosts b")))

	sh(t, a, "touch /var/lib/glusterd2/x /run/x /tmp/x")
	require.Empty(t, sh(t, b, "find /var/lib/glusterd2 /run /tmp -mindepth 1"))
}

func TestAHostCannotChangeItsPrograms(t *testing.T) {
	_, hosts := newHosts(t, "a")
	require.Contains(t, sh(t, hosts[0], "! mkdir /usr/read-only 2>&1"), "Read-only file system")
}

func TestAHostsMountsDoNotReachTheMachine(t *testing.T) {
	n, hosts := newHosts(t, "a")
	l := mountImage(t, hosts[0])
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	require.NoError(t, err)
	require.NotContains(t, string(mounts), site.ScratchOf(n))
	require.NotContains(t, string(mounts), "/dev/"+l.Name+" ")
}

func TestACommandGetsItsInputAndReportsItsOutcome(t *testing.T) {
	_, hosts := newHosts(t, "a")
	result, err := host.Run(t.Context(), hosts[0], host.Command{
		Args: []string{"sh", "-c", "cat; echo no >&2; exit 3"}, Stdin: strings.NewReader("in"),
	})
	require.ErrorContains(t, err, "exit status 3: no")
	require.Equal(t, host.Result{Stdout: "in", Stderr: "no\n", ExitCode: 3}, result)

	_, err = host.Run(t.Context(), hosts[0], host.Command{Args: []string{"no-such-program"}})
	require.ErrorIs(t, err, exec.ErrNotFound)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = host.Run(ctx, hosts[0], host.Command{Args: []string{"sleep", "600"}})
	require.ErrorIs(t, err, context.Canceled)
}

func TestOrphansAreReaped(t *testing.T) {
	_, hosts := newHosts(t, "a")
	pid := sh(t, hosts[0], "sleep 600 >/dev/null 2>&1 & echo $!")
	sh(t, hosts[0], "kill "+pid+"; while test -e /proc/"+pid+"; do sleep 0.01; done")
}

func TestOnlyThePersistentDirectoriesOutliveAPowerCut(t *testing.T) {
	_, hosts := newHosts(t, "a")
	a := hosts[0]
	kept := []string{host.StateDir, host.LogDir, host.GlusterLogDir, host.DiskDir, host.BinDir}
	for _, dir := range append(kept, "/run", "/mnt") {
		sh(t, a, "echo "+dir+" >"+dir+"/x")
	}
	const identity = "cat /sys/class/net/eth0/address; ip -4 -brief address show eth0 | grep -o '[0-9.]*/'"
	before := sh(t, a, identity)
	sleeper, err := a.Start(host.Command{Args: []string{"sleep", "600"}})
	require.NoError(t, err)

	require.NoError(t, a.PowerOff())
	result, err := sleeper.Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, -1, result.ExitCode)
	_, err = a.Start(host.Command{Args: []string{"true"}})
	require.ErrorIs(t, err, host.ErrPoweredOff)
	outside, err := a.OutsidePath(host.DiskDir + "/x")
	require.NoError(t, err)
	require.FileExists(t, outside)
	_, err = a.OutsidePath(host.DiskDir + "/../x")
	require.Error(t, err)

	require.NoError(t, a.PowerOn())
	for _, dir := range kept {
		require.Equal(t, dir, sh(t, a, "cat "+dir+"/x"))
	}
	require.Empty(t, sh(t, a, "find /run /mnt -mindepth 1"))
	require.Equal(t, before, sh(t, a, identity))
}

func TestAPowerCutIsSilenceWhereAKilledProcessHangsUp(t *testing.T) {
	n, hosts := newHosts(t, "a")
	hold := func() (net.Conn, host.Process) {
		near, far := connect(t, n, hosts[0])
		socket, err := far.(*net.TCPConn).File()
		require.NoError(t, err)
		holder, err := hosts[0].Start(host.Command{Args: []string{"sleep", "600"}, Stdin: socket})
		require.NoError(t, err)
		require.NoError(t, socket.Close())
		require.NoError(t, far.Close())
		return near, holder
	}
	conn, holder := hold()
	require.NoError(t, holder.Signal(syscall.SIGKILL))
	require.ErrorIs(t, readByte(conn, patience), io.EOF)

	conn, _ = hold()
	require.NoError(t, hosts[0].PowerOff())
	require.ErrorIs(t, readByte(conn, 300*time.Millisecond), os.ErrDeadlineExceeded)
}

func TestACutLinkHoldsTrafficUntilItIsRestored(t *testing.T) {
	n, hosts := newHosts(t, "a")
	near, far := connect(t, n, hosts[0])
	require.NoError(t, hosts[0].CutLink())
	_, err := near.Write([]byte{1})
	require.NoError(t, err)
	require.ErrorIs(t, readByte(far, 300*time.Millisecond), os.ErrDeadlineExceeded)
	require.NoError(t, hosts[0].RestoreLink())
	require.NoError(t, readByte(far, patience))
}

func TestANameFollowsItsHostToANewAddress(t *testing.T) {
	n, hosts := newHosts(t, "a", "b")
	a, b := hosts[0], hosts[1]
	old := a.Address()
	require.NoError(t, a.ChangeAddress())
	require.NotContains(t, []netip.Addr{old, b.Address()}, a.Address())
	require.NotContains(t, sh(t, a, "ip -4 address"), old.String()+"/")
	require.Equal(t, a.Address().String(), strings.Fields(sh(t, b, "getent hosts a"))[0])
	connect(t, n, a)

	_, err := n.DialContext(t.Context(), "tcp", "a:1")
	require.ErrorContains(t, err, "need an IP address")

	require.NoError(t, a.PowerOff())
	old = a.Address()
	require.NoError(t, a.ChangeAddress())
	require.NotEqual(t, old, a.Address())
	require.Equal(t, a.Address().String(), strings.Fields(sh(t, b, "getent hosts a"))[0])
	require.NoError(t, a.PowerOn())
	connect(t, n, a)
}

func TestAHostHasNoRouteOutOfItsNetwork(t *testing.T) {
	_, hosts := newHosts(t, "a")
	require.Regexp(t, `^[0-9./]+ dev eth0 proto kernel scope link src [0-9.]+$`, sh(t, hosts[0], "ip -4 route"))
}

func TestTheDaemonCanBeFrozenStoppedAndReplaced(t *testing.T) {
	_, hosts := newHosts(t, "a")
	a := hosts[0]
	for _, version := range []string{"1", "2"} {
		sh(t, a, `printf '#!/bin/sh\necho `+version+` $1 $$\nexec sleep 600\n' >`+host.DaemonPath+"; chmod +x "+host.DaemonPath)
		require.NoError(t, a.StartDaemon("--flag"))
		require.ErrorContains(t, a.StartDaemon(), "already running")
		pid, running := a.DaemonPID()
		require.True(t, running)
		sh(t, a, fmt.Sprintf("until grep -qx '%s --flag %d' %s; do sleep 0.01; done", version, pid, host.ConsolePath))

		require.NoError(t, a.SignalDaemon(syscall.SIGSTOP))
		sh(t, a, "until grep -q '^State:.T' /proc/"+strconv.Itoa(pid)+"/status; do sleep 0.01; done")
		require.NoError(t, a.SignalDaemon(syscall.SIGCONT))
		require.NoError(t, a.SignalDaemon(syscall.SIGTERM))
		require.Eventually(t, func() bool { _, running := a.DaemonPID(); return !running }, patience, tick)
	}
}

func TestAPowerCutDetachesTheHostsLoopDevicesAndNoOthers(t *testing.T) {
	_, hosts := newHosts(t, "a", "b")
	a, b := hosts[0], hosts[1]
	ofA, ofB := mountImage(t, a), mountImage(t, b)
	lasting := sh(t, a, "cd /srv/bricks; truncate -s 1M plain.img; losetup -f --show plain.img")
	devices, err := a.LoopDevices()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"/dev/" + ofA.Name: "/srv/bricks/disk.img", lasting: "/srv/bricks/plain.img"}, devices)
	loops, err := site.LoopsOf(a)
	require.NoError(t, err)

	// A host that boots now must not keep the mounts of a.
	require.NoError(t, b.PowerOff())
	require.False(t, ofB.Attached())
	require.True(t, ofA.Attached())
	require.NoError(t, b.PowerOn())
	require.NoError(t, a.PowerOff())
	for _, l := range loops {
		require.False(t, l.Attached(), l.Name)
	}
}

func TestAPowerCutEndsAProcessThatIsStuckOnAFUSEMount(t *testing.T) {
	_, hosts := newHosts(t, "a")
	a := hosts[0]
	sh(t, a, `printf 'volume p\ntype storage/posix\noption directory /srv/bricks\nend-volume\n' >/tmp/vol`)
	server, err := a.Start(host.Command{Args: []string{"glusterfs", "-N", "-f", "/tmp/vol", "/mnt"}})
	require.NoError(t, err)
	sh(t, a, "until grep -q ' /mnt fuse' /proc/mounts; do sleep 0.01; done; echo data >/mnt/file")

	// The server's death would end the connection, were it not held here too.
	fd, err := strconv.Atoi(sh(t, a, fmt.Sprintf("find /proc/%d/fd -lname /dev/fuse -printf %%f -quit", server.PID())))
	require.NoError(t, err)
	pidfd, err := unix.PidfdOpen(site.OuterPID(server), 0)
	require.NoError(t, err)
	defer unix.Close(pidfd)
	connection, err := unix.PidfdGetfd(pidfd, fd, 0)
	require.NoError(t, err)
	defer unix.Close(connection)

	// Closing a file waits for the server, and no signal interrupts that.
	_, err = a.Start(host.Command{Args: []string{"sh", "-c", "exec 3>>/mnt/file; : >/run/open; exec sleep 600"}})
	require.NoError(t, err)
	sh(t, a, "until test -e /run/open; do sleep 0.01; done")
	require.NoError(t, server.Signal(syscall.SIGSTOP))

	require.NoError(t, a.PowerOff())
}

func TestNothingOutlivesAKilledCaller(t *testing.T) {
	const role = "BRICKLAYER_TEST_VICTIM"
	if os.Getenv(role) != "" {
		n, hosts := newHosts(t, "a")
		l := mountImage(t, hosts[0])
		p, err := hosts[0].Start(host.Command{Args: []string{"sleep", "600"}})
		require.NoError(t, err)
		require.NoError(t, p.Signal(syscall.SIGSTOP))
		fmt.Println(site.BridgeOf(n), site.ScratchOf(n), l.Name, l.Sequence, site.OuterPID(p))
		_, err = io.Copy(io.Discard, os.Stdin)
		require.NoError(t, err)
		return
	}
	drivers.Need(t)
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	_, err := victim.StdinPipe()
	require.NoError(t, err)
	out, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	var bridge, dir, pid string
	var l site.Loop
	_, err = fmt.Fscanln(bufio.NewReader(out), &bridge, &dir, &l.Name, &l.Sequence, &pid)
	require.NoError(t, err)
	require.True(t, l.Attached())

	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoDirExists(c, filepath.Join("/proc", pid))
		assert.False(c, l.Attached())
		assert.NoDirExists(c, dir)
		assert.NoDirExists(c, "/sys/class/net/"+bridge+"/")
	}, patience, tick)
}
