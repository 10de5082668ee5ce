package pool

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

const (
	stateDiskImage = host.DiskDir + "/state-disk"
	// stateDiskSize has room for etcd's two preallocated log files, and for
	// the data of a few members that was set aside.
	stateDiskSize = "768M"
	// stateDiskDir is a second place where the state disk is mounted. Unlike
	// the state directory, it is on no real disk when nothing is mounted there.
	stateDiskDir = "/run/state-disk"
	ballast      = stateDiskDir + "/ballast"
)

// mountStateDisk covers the state directory with the peer's own file system,
// which starts as a copy of that directory.
func (p *Peer) mountStateDisk() {
	p.t.Helper()
	if _, err := os.Stat(p.Outside(stateDiskImage)); errors.Is(err, fs.ErrNotExist) {
		p.Run("mkfs.ext4", "-q", "-m", "0", "-b", "4096", "-J", "size=4", "-d", host.StateDir, stateDiskImage, stateDiskSize)
	}
	const script = `mountpoint -q "$2" || { mkdir "$2" && mount -o loop,noinit_itable "$1" "$2" && mount --bind "$2" "$3"; }`
	p.Run("sh", "-c", script, "sh", stateDiskImage, stateDiskDir, host.StateDir)
}

// FillStateDisk leaves no free block under the state directory until
// FreeStateDisk, across power cuts too. The Spec must ask for StateDisks.
func (p *Peer) FillStateDisk() {
	p.t.Helper()
	require.True(p.t, p.pool.spec.StateDisks, "only a state disk of the peer's own may be filled")
	// fallocate keeps the blocks that it got, and dd takes those that are left.
	const script = `fallocate -l "$2" "$1"; dd if=/dev/zero of="$1.rest" bs=4k conv=fsync`
	result, _ := p.Try(p.t.Context(), "sh", "-c", script, "sh", ballast, stateDiskSize)
	require.Regexp(p.t, "dd: .*No space left on device", result.Stderr)
}

// FreeStateDisk ends FillStateDisk.
func (p *Peer) FreeStateDisk() {
	p.t.Helper()
	p.Run("rm", "-f", ballast, ballast+".rest")
	p.Run("sync", "-f", stateDiskDir)
}

// PowerOffLosingWrites is PowerOff, but the file systems of the bricks and the
// state disk also lose what was not synced, as they would on a real machine.
func (p *Peer) PowerOffLosingWrites() {
	p.t.Helper()
	// Nothing outside hears of the errors that follow, and the daemon, which
	// could change the mounts, does not see them.
	p.CutLink()
	p.halt()
	for line := range strings.Lines(p.Run("findmnt", "--raw", "--noheadings", "--output", "SOURCE,TARGET")) {
		// A shutdown stops whichever file system holds the path. Under /run
		// that is never one of the real machine's.
		source, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(source, "/dev/loop") && strings.HasPrefix(dir, "/run/") {
			p.Run("xfs_io", "-x", "-c", "shutdown", dir)
		}
	}
	p.PowerOff()
}
