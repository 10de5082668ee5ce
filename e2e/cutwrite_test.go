package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestDispersedWritesThatAreCutShortHealOrAreNamed(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.Create(api.VolumeCreateRequest{Name: "coded", Size: pool.VolumeSize, Disperse: 3})
	set := func(key, value string) {
		_, err := a.API.SetVolumeOptions(t.Context(), "coded", api.OptionSetRequest{Options: map[string]string{key: value}, OptionLevels: api.OptionLevels{AllowAdvanced: true}})
		require.NoError(t, err)
	}
	// The client then records a file's size only when the file is closed.
	set("disperse.eager-lock-timeout", "60")
	set("network.ping-timeout", "300")
	set("cluster.self-heal-daemon", "off")
	volume := a.Start("coded")
	mount := p.Client.Mount(a, "coded")
	mount.AwaitBricks(3)
	synced, more := strings.Repeat("s", 300), strings.Repeat("m", 800)
	for _, name := range []string{"/undone", "/completed", "/missed", "/torn"} {
		p.Client.WriteFile(mount.Dir+name, synced)
	}

	// appendTo leaves the file open, once its fragments have that length.
	appendTo := func(name, length string, reached ...*pool.Peer) host.Process {
		writer := p.Client.Background("sh", "-c", `exec >>"$1"; printf %s "$2"; exec sleep infinity`, "sh", mount.Dir+name, more)
		for _, peer := range reached {
			pool.Eventually(t, "the write has reached "+peer.Name(), func(ctx context.Context) error {
				_, err := peer.Try(ctx, "sh", "-c", `test "$(stat -c %s "$1")" = "$2"`, "sh", peer.BrickIn(volume).Path+name, length)
				return err
			})
		}
		return writer
	}
	crashClient := func(writers ...host.Process) {
		for _, client := range p.Client.Processes("glusterfs") {
			p.Client.Kill(client.PID)
		}
		for _, writer := range writers {
			_ = writer.Signal(syscall.SIGKILL) // It may have been killed already.
			_, err := writer.Wait(t.Context())
			require.NoError(t, err)
		}
		mount.Unmount()
	}

	// All bricks take a write, and none learns the size.
	crashClient(appendTo("/undone", "1024", a, b, c))

	// With c away, a and b take a write, and the size reaches a alone or neither.
	pid := c.AwaitBrickOnline("coded").PID
	fault := c.Break("glusterfsd")
	c.Kill(pid)
	mount = p.Client.Mount(a, "coded")
	mount.AwaitBricks(2)
	completed, emptied := appendTo("/completed", "1024", a, b), appendTo("/emptied", "512", a, b)
	missed, torn := appendTo("/missed", "1024", a, b), appendTo("/torn", "1024", a, b)
	pid = b.AwaitBrickOnline("coded").PID
	b.Hang(pid)
	require.NoError(t, completed.Signal(syscall.SIGKILL))
	pool.Eventually(t, "the size has reached a", func(ctx context.Context) error {
		got, err := a.Try(ctx, "getfattr", "-e", "hex", "-n", "trusted.ec.size", a.BrickIn(volume).Path+"/completed")
		if err == nil && !strings.Contains(got.Stdout, fmt.Sprintf("=0x%016x", len(synced+more))) {
			return fmt.Errorf("it has %s", got.Stdout)
		}
		return err
	})
	crashClient(completed, emptied, missed, torn)
	b.Kill(pid)
	// This stands for a further write, which reached a alone.
	a.Run("truncate", "-s", "1536", a.BrickIn(volume).Path+"/torn")
	fault.Mend()
	c.AwaitBrickOnline("coded")
	set("disperse.eager-lock-timeout", "1")
	set("cluster.self-heal-daemon", "on")

	pool.Eventually(t, "health names the one file that is left", func(ctx context.Context) error {
		v, err := b.API.Volume(ctx, "coded")
		if h := v.Health; err == nil && (h.Status != api.HealthDegraded || len(h.Reasons) != 1 || !strings.Contains(h.Reasons[0].Message, `agree: "/torn";`)) {
			return fmt.Errorf("its health is %+v", h)
		}
		return err
	})
	mount = p.Client.Mount(a, "coded")
	mount.AwaitBricks(3)
	p.Client.Run("rm", mount.Dir+"/torn")
	p.AwaitHealth("coded", api.HealthHealthy)
	aside := strings.Fields(b.Run("find", b.BrickIn(volume).Path+"/.glusterfs/set-aside", "-type", "f", "-printf", `%s\n`))
	require.Equal(t, []string{"512", "512", "512"}, aside, "b keeps what was taken from /undone, /missed and /emptied")

	// Without a, every read needs the fragments that were mended and healed.
	pid = a.AwaitBrickOnline("coded").PID
	fault = a.Break("glusterfsd")
	a.Kill(pid)
	mount.AwaitBricks(2)
	for name, want := range map[string]string{"/undone": synced, "/missed": synced, "/completed": synced + more, "/emptied": ""} {
		require.Equal(t, want, p.Client.Run("cat", mount.Dir+name), name)
	}
	fault.Mend()
}

func TestACutWriteThatANewBrickMissedIsCompletedOnceTheOldOneIsHeard(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	volume := a.CreateStarted(placedOn(disperse3("coded"), a, b, c))
	files := writeThrough(p, a, "coded", 1)
	p.AwaitHealth("coded", api.HealthHealthy)
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "off"})
	replaceBrick(t, a, c.BrickIn(volume))
	pid, fault := d.AwaitBrickOnline("coded").PID, d.Break("glusterfsd")
	d.Kill(pid)

	changeThrough(p, a, "coded", 2, `echo whole >cut; sync cut`)
	files["cut"] = fmt.Sprintf("%x", sha256.Sum256([]byte("whole\n")))
	// This stands for a power cut before the sync, which took b's record.
	for name, length := range map[string]int{"trusted.ec.version": 16, "trusted.ec.size": 8} {
		b.Run("setfattr", "-n", name, "-v", "0x"+strings.Repeat("00", length), b.BrickIn(volume).Path+"/cut")
	}
	c.StopDaemon()
	fault.Mend()
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "on"})
	awaitHeld(t, a, "coded", api.ReasonUnhealable, "the replaced brick on c")

	c.StartDaemon()
	p.AwaitHealth("coded", api.HealthHealthy)
	loseAndReadBack(p, a, d, "coded", files)
}

func TestACutRewriteThatMadeAFileShorterIsCompleted(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	m := p.Client.Mount(a, "coded")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, `seq 2000 >cut; sync cut`)
	// The rewrite then leaves one mark, like that of a write in progress.
	awaitRecorded(t, volume, "cut", a, b, c)
	m.Unmount()
	p.AwaitHealth("coded", api.HealthHealthy)
	fragment := b.BrickIn(volume).Path + "/cut"
	b.WriteFile("/run/record", b.Run("getfattr", "--absolute-names", "-d", "-e", "hex", "-m", `trusted\.ec\.(version|size)`, fragment)+"\n")
	pid, fault := c.AwaitBrickOnline("coded").PID, c.Break("glusterfsd")
	c.Kill(pid)

	changeThrough(p, a, "coded", 2, `echo short >cut; sync cut`)
	// This stands for b losing its connection between the write and its record.
	b.Run("setfattr", "--restore=/run/record")
	fault.Mend()
	c.AwaitBrickOnline("coded")
	p.AwaitHealth("coded", api.HealthHealthy)
	loseAndReadBack(p, a, c, "coded", pool.Files{"cut": fmt.Sprintf("%x", sha256.Sum256([]byte("short\n")))})
}

// For some seconds the others cannot tell the mark of that write from one of a write in progress.
func TestADispersedBrickThatReturnsJustAfterAWriteThatItMissedIsNotHealthy(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	m := p.Client.Mount(a, "coded")
	m.AwaitBricks(3)
	p.Client.WriteFile(m.Dir+"/file", "old")
	awaitRecorded(t, volume, "file", a, b, c)
	m.Unmount()
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "off"})
	pid, fault := c.AwaitBrickOnline("coded").PID, c.Break("glusterfsd")
	c.Kill(pid)

	// The mount ends with the file's lock held, and so adds no second mark.
	changeThrough(p, a, "coded", 2, `echo new | dd of=file conv=notrunc,fsync`)
	fault.Mend()
	c.AwaitBrickOnline("coded")
	volume, err := a.API.Volume(t.Context(), "coded")
	require.NoError(t, err)
	require.Equal(t, api.HealthHealing, volume.Health.Status)

	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("coded", api.HealthHealthy)
}

// c is killed after it has made two names, and before it has given them their ids.
func TestADispersedDirectoryHealsThoughABrickWasKilledInACreate(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(disperse3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir")
	stopBrick(c, m)
	inBrick(c, volume, "touch dir/kept dir/removed")
	inDir(p.Client, m.Dir, "seq 2000 >dir/kept; sync dir/kept")
	m.Unmount()
	c.StartDaemon()

	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, linksOn(a, volume), linksOn(c, volume))
}

// With c away, a truncation reaches a alone, or both a and b, and neither gets the size.
func TestADispersedTruncationThatIsCutShortLeavesAReadableFile(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	stopBrick(c, m)
	inDir(p.Client, m.Dir, "seq 2000 | tee halved >emptied; sync halved emptied")
	m.Unmount()
	inBrick(a, volume, `truncate -s 1024 halved; truncate -s 0 emptied`)
	inBrick(b, volume, `truncate -s 0 emptied`)
	c.StartDaemon()

	p.AwaitHealth("data", api.HealthHealthy)
	stopBrick(a, p.Client.Mount(b, "data"))
	changeThrough(p, b, "data", 2, `test ! -s emptied; seq 2000 | head -c 2048 | cmp - halved`)
	a.StartDaemon()
}
