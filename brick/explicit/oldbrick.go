package explicit

import (
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/oldbrick"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// ReadOldBrick reads what a directory holds of a former brick, and changes nothing.
// own lists the brick processes that the pool's records account for.
func ReadOldBrick(ctx context.Context, path string, own []int) (r wire.OldBrick) {
	if base, _, err := resolve(path); err == nil {
		r.Room, _ = storage.Usage(base) // What is not known is 0.
	}
	d, err := examine(path)
	if err != nil || d.missing {
		return r // Take says what is wrong with it.
	}
	r.Volume, r.Used, r.ServedBy = d.volume, d.used(), servedBy(d.path, own)
	if !d.wasBrick {
		return r
	}
	c, err := claimOn(d.path)
	if err == nil {
		r.Taken, r.Position = c != claim{}, c.Position
		err = oldbrick.Read(ctx, d.path, &r)
	}
	if err != nil {
		r.Error = err.Error()
	}
	_, err = os.Lstat(filepath.Join(d.path, ondisk.ShardDir))
	r.Sharded = err == nil
	var layout [16]byte
	if _, err := unix.Getxattr(d.path, ondisk.LayoutAttribute, layout[:]); err == nil && [8]byte(layout[8:]) != [8]byte{} {
		r.Share = &[2]uint32{binary.BigEndian.Uint32(layout[8:]), binary.BigEndian.Uint32(layout[12:])}
	}
	return r
}

// servedBy returns the id of a brick process, other than own, that serves dir,
// or 0. A brick keeps its root open, and only the first of a mux process is
// on its command line.
func servedBy(dir string, own []int) int {
	processes, _ := procfs.AllProcs() // What cannot be read serves nothing that is known.
	for _, p := range processes {
		if name, _ := p.Comm(); name != install.BrickProgram || slices.Contains(own, p.PID) {
			continue
		}
		if open, _ := p.FileDescriptorTargets(); slices.Contains(open, dir) {
			return p.PID
		}
	}
	return 0
}
