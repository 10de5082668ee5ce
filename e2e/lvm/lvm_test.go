// Package lvm shows the daemons on real LVM, in a guest kernel. The guest is too
// slow to share the processors with the other scenarios, so it runs apart.
package lvm

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/test/guest"
)

// guestPeer is one of several daemons in a guest. It has a loopback address,
// directories and brick ports of its own.
type guestPeer struct {
	*client.Client
	t             *testing.T
	id            uuid.UUID
	name, ip, dir string
	ports         string
	daemon        *exec.Cmd
}

func newGuestPeer(t *testing.T, i int, secret []byte) *guestPeer {
	t.Helper()
	p := &guestPeer{
		t: t, name: string(rune('a' + i)), ip: fmt.Sprintf("127.0.0.%d", 11+i),
		ports: fmt.Sprintf("%d-%d", 50000+10*i, 50009+10*i),
	}
	p.dir = filepath.Join("/var/lib", p.name)
	require.NoError(t, os.Mkdir(p.dir, 0o750))
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "auth"), secret, 0o600))
	var err error
	p.Client, err = client.New([]string{"http://" + p.ip + ":24007"}, client.WithSecret(secret))
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join("/var/log", p.name, "glusterd2.log"))
			t.Logf("the log of %s:\n%s", p.name, log)
		}
	})
	return p
}

// launch leaves the daemon to end with the guest.
func (p *guestPeer) launch() {
	p.t.Helper()
	p.daemon = exec.CommandContext(context.WithoutCancel(p.t.Context()), "sh", "-c", `hostname "$0" && exec "$@"`, p.name,
		filepath.Join(os.Getenv(pool.BinEnv), "glusterd2"),
		"--localstatedir", p.dir, "--logdir", "/var/log/"+p.name, "--rundir", "/run/"+p.name, "--brick-ports", p.ports,
		"--clientaddress", p.ip+":24007", "--peeraddress", p.ip+":24008", "--logfile", "glusterd2.log", "--lease-ttl", "60s")
	p.daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUTS}
	// Signals and collections are dear on this kernel.
	p.daemon.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1", "GOGC=400")
	p.daemon.Stderr = os.Stderr
	require.NoError(p.t, p.daemon.Start())
}

func (p *guestPeer) stop() {
	p.t.Helper()
	require.NoError(p.t, p.daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(p.t, p.daemon.Wait())
}

// freeExtents is LVM's own count for the guest's disk.
func freeExtents(t *testing.T) uint64 {
	t.Helper()
	out := run(t, "lvm", "vgs", "--devices", guest.Disk(0), "--noheadings", "-o", "vg_free_count")
	free, err := strconv.ParseUint(strings.TrimSpace(out), 10, 64)
	require.NoError(t, err)
	return free
}

func (p *guestPeer) brickIn(volume api.Volume) api.Brick {
	p.t.Helper()
	for _, brick := range pool.Bricks(volume) {
		if brick.PeerID == p.id {
			return brick
		}
	}
	require.FailNow(p.t, "no brick on "+p.name)
	return api.Brick{}
}

func (p *guestPeer) awaitOnline(count int) {
	p.t.Helper()
	pool.Eventually(p.t, fmt.Sprintf("%s sees %d peers online", p.name, count), func(ctx context.Context) error {
		peers, err := p.Peers(ctx, client.Filter{})
		online := 0
		for _, peer := range peers {
			if peer.Online {
				online++
			}
			if peer.Name == p.name {
				p.id = peer.ID
			}
		}
		if err == nil && online != count {
			return fmt.Errorf("it lists %+v", peers)
		}
		return err
	})
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := command.Run(t.Context(), program, args...)
	require.NoError(t, err)
	return string(out)
}

// binDir holds the daemon that make has built, or else one built now.
func binDir(t *testing.T) string {
	t.Helper()
	if dir := os.Getenv(pool.BinEnv); dir != "" {
		return dir
	}
	dir := t.TempDir()
	run(t, "go", "build", "-o", dir, "../../cmd/glusterd2")
	return dir
}

// add starts a daemon and joins it to this peer's pool.
func (p *guestPeer) add(joiner *guestPeer) {
	p.t.Helper()
	joiner.launch()
	joiner.awaitOnline(1)
	added, err := p.AddPeer(p.t.Context(), api.PeerAddRequest{Addresses: []string{joiner.ip + ":24008"}})
	require.NoError(p.t, err)
	joiner.id = added.ID
}

// The guest has one slow processor, which idle daemons half fill. So only a
// votes, and only c has LVM: a create would not wait for two thin pools.
func TestADeferredBrickOnLVMIsMadeAtDaemonStartAndTakesExactlyItsClaim(t *testing.T) {
	const extent = 4 * pool.MiB
	config := guest.Config{Disks: []uint64{256 * pool.MiB}, MemoryMiB: 1536}
	if !guest.Inside() {
		config.Env = []string{pool.BinEnv + "=" + guest.HostPath(binDir(t))}
	}
	if !guest.Enter(t, config) {
		return
	}
	ctx, secret := t.Context(), []byte(rand.Text())
	a, b, c := newGuestPeer(t, 0, secret), newGuestPeer(t, 1, secret), newGuestPeer(t, 2, secret)
	a.launch()
	a.awaitOnline(1)
	_, err := a.SetVoters(ctx, 1)
	require.NoError(t, err)
	a.add(c)
	pool.Eventually(t, "the disk is added, by a request that may ask to be repeated", func(ctx context.Context) error {
		_, err := a.AddDevice(ctx, c.id, api.DeviceAddRequest{Device: guest.Disk(0), Provisioner: api.ProvisionerLVM})
		return err
	})
	c.stop()
	blank := freeExtents(t)
	a.add(b)
	for _, p := range []*guestPeer{a, b} {
		dir := "/mnt/" + p.name
		run(t, "mount", "--mkdir", "-t", "tmpfs", p.name, dir)
		_, err := a.AddDevice(ctx, p.id, api.DeviceAddRequest{Device: dir, Provisioner: api.ProvisionerLoop})
		require.NoError(t, err)
	}

	a.awaitOnline(2)
	volume, err := a.CreateVolume(ctx, api.VolumeCreateRequest{Name: "data", Size: 50_000_001, Replica: 3, Snapshot: true, SnapshotReserveFactor: 1.33})
	require.NoError(t, err)
	require.False(t, c.brickIn(volume).Provisioned)
	require.Equal(t, blank, freeExtents(t))
	_, err = a.StartVolume(ctx, "data", false)
	require.NoError(t, err)
	run(t, "mkdir", "-p", "/mnt/data", "/var/log/glusterfs")
	run(t, "mount", "-t", "glusterfs", a.ip+":/data", "/mnt/data")
	write := func(name string) string {
		run(t, "dd", "if=/dev/urandom", "of=/tmp/"+name, "bs=64k", "count=4")
		run(t, "dd", "if=/tmp/"+name, "of=/mnt/data/"+name, "bs=64k", "conv=fsync")
		return name
	}
	awaitHealthy := func() {
		pool.Eventually(t, "the volume is healthy", func(ctx context.Context) (err error) {
			if volume, err = a.Volume(ctx, "data"); err == nil && volume.Health.Status != api.HealthHealthy {
				return fmt.Errorf("its health is %+v", volume.Health)
			}
			return err
		})
	}
	before := write("before")

	c.launch()
	pool.Eventually(t, "the deferred brick is provisioned", func(ctx context.Context) (err error) {
		if volume, err = a.Volume(ctx, "data"); err == nil && !c.brickIn(volume).Provisioned {
			return fmt.Errorf("the health is %+v", volume.Health)
		}
		return err
	})
	awaitHealthy()
	after := write("after")
	awaitHealthy()
	brick := c.brickIn(volume)
	require.Contains(t, run(t, "findmnt", "-no", "SOURCE", filepath.Dir(brick.Path)), "/dev/mapper/"+brick.VgName+"-"+brick.LvName)
	// 12 extents of contents, 16 with the reserve, and one for metadata.
	require.EqualValues(t, 17*extent, brick.Claim)
	require.Equal(t, brick.Claim, (blank-freeExtents(t))*extent)
	for _, name := range []string{before, after} {
		run(t, "cmp", "/tmp/"+name, filepath.Join(brick.Path, name))
	}

	run(t, "umount", "/mnt/data")
	_, err = a.StopVolume(ctx, "data")
	require.NoError(t, err)
	require.NoError(t, a.DeleteVolume(ctx, "data"))
	pool.Eventually(t, "the storage is released", func(ctx context.Context) error {
		devices, err := a.Devices(ctx)
		for _, device := range devices {
			if device.PendingReleaseSize != 0 || device.FreeSize != device.TotalSize {
				return fmt.Errorf("a device is %+v", device)
			}
		}
		return err
	})
	require.Equal(t, blank, freeExtents(t))

	// The guest's own disks cannot grow.
	run(t, "truncate", "--size", "64M", "/tmp/disk")
	disk := strings.TrimSpace(run(t, "losetup", "--find", "--show", "/tmp/disk"))
	small, err := a.AddDevice(ctx, c.id, api.DeviceAddRequest{Device: disk, Provisioner: api.ProvisionerLVM})
	require.NoError(t, err)
	run(t, "truncate", "--size", "128M", "/tmp/disk")
	run(t, "losetup", "--set-capacity", disk)
	pool.Eventually(t, "the disk's growth is noticed", func(ctx context.Context) error {
		device, err := a.Device(ctx, c.id, disk)
		if err == nil && device.TotalSize != small.TotalSize+64*pool.MiB {
			return fmt.Errorf("the device is %+v", device)
		}
		return err
	})
}
