// Package dht fixes layouts: it has the directories of a mounted volume share their
// new files among all its subvolumes. It moves no file.
//
// A listing takes each directory from the subvolume that its name hashes to in
// the parent's layout. So every directory must be on every subvolume before any
// layout changes, or it drops out of sight: Seed, SetMDS, Spread, Fix, then Link.
package dht

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/state"
)

// fixAttribute is stored nowhere. Set through a mount, it gives a directory a new layout.
const fixAttribute = "distribute.fix.layout"

// Seed gives all names to the root of a brick, unless it has a layout. A volume of
// one subvolume gets none from GlusterFS. After an expansion the first client would
// then share out the root at once, and take its owner and mode from a new brick.
func Seed(brick string) error {
	// The commit hash of a layout that no rebalance has confirmed, the kind of hash, and
	// the first and last hash of the share.
	all := []byte{0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}
	if err := unix.Setxattr(brick, ondisk.LayoutAttribute, all, unix.XATTR_CREATE); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("set %s on %s: %w", ondisk.LayoutAttribute, brick, err)
	}
	return nil
}

// Forget takes from the root of a brick the layout that it had in another volume.
func Forget(brick string) error {
	if err := unix.Removexattr(brick, ondisk.LayoutAttribute); err != nil && !errors.Is(err, unix.ENODATA) {
		return fmt.Errorf("take %s off %s: %w", ondisk.LayoutAttribute, brick, err)
	}
	return durable.SyncDir(brick)
}

// Spread looks up the directories below root, which makes each on the subvolumes
// that lack it, or fails. It takes each before its contents and these in order of
// name, and passes over those up to the path after, which is empty to begin with.
// It calls progress with each path up to which all are done, and ends if that
// fails. A directory that fails does not hold up the others.
func Spread(root *os.File, v state.Volume, after string, progress func(done string) error) error {
	return inReach(root, func() error { return reachesAll(root, v) }, after, func(*os.File) error { return nil }, progress)
}

// Fix walks as Spread does, and gives each subvolume its share in each directory.
// It ends when the mount does not reach one of the replicas of that moment.
func Fix(root *os.File, v state.Volume, replicas func() []Replica, after string, progress func(done string) error) error {
	reach := func() error { return cmp.Or(reachesAll(root, v), reachesReplicas(root, replicas())) }
	return inReach(root, reach, after, func(dir *os.File) error {
		// Since the last look a brick may have gone, or the mount may have gained
		// subvolumes that nothing has been spread to.
		if err := reach(); err != nil {
			return err
		}
		return unix.Fsetxattr(int(dir.Fd()), fixAttribute, []byte("yes"), 0)
	}, progress)
}

// inReach walks for as long as reach finds nothing down. GlusterFS would leave
// that out, and succeed.
func inReach(root *os.File, reach func() error, after string, visit func(*os.File) error, progress func(string) error) error {
	if err := reach(); err != nil {
		return err
	}
	// The layouts may have changed before these were spread, and then no listing shows them.
	if err := lookUp(root, ondisk.RemovedShardsDir); err != nil {
		return err
	}
	var lost error
	w := walker{list: subdirectories, progress: func(done string) error { return cmp.Or(progress(done), lost) }}
	w.visit = func(dir *os.File) error {
		err := visit(dir)
		lost = reach()
		return cmp.Or(lost, err)
	}
	return w.walk(root, after)
}

// reachesAll fails unless the mount has all of the volume's subvolumes up. The
// client answers that by itself.
func reachesAll(root *os.File, v state.Volume) error {
	private, err := privateOf(root, v.Name+"-dht")
	if err != nil {
		return err
	}
	if up := subvolumesUp(private); up != len(v.Subvols) {
		return fmt.Errorf("%d of the %d subvolumes are in reach", up, len(v.Subvols))
	}
	return nil
}

// privateOf returns what a translator of the mount says of its state.
func privateOf(root *os.File, translator string) (string, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/.meta/graphs/active/%s/private", root.Fd(), translator))
	if err != nil {
		return "", fmt.Errorf("ask the mount what it reaches: %w", err)
	}
	return string(text), nil
}

func subvolumesUp(private string) (up int) {
	for line := range strings.Lines(private) {
		if strings.HasPrefix(line, "subvolume_status[") && strings.HasSuffix(line, "= 1\n") {
			up++
		}
	}
	return up
}
