// Package layout has the directories of a mounted volume share their new files
// among all its subvolumes. It moves no file.
package layout

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

const fixAttribute = "distribute.fix.layout"

// Fix visits the directories below root, each before its contents and these in
// order of name. It passes over those up to the path after, which is empty to
// begin with. It calls progress with each path up to which all are done, and
// ends if that fails. A directory that fails does not hold up the others.
func Fix(root *os.File, v state.Volume, after string, progress func(done string) error) error {
	// GlusterFS succeeds also if it has to leave out a subvolume that is down.
	if err := reachesAll(root, v); err != nil {
		return err
	}
	var lost error
	w := walker{list: subdirectories, progress: func(done string) error { return cmp.Or(progress(done), lost) }}
	w.visit = func(dir *os.File) error {
		err := unix.Fsetxattr(int(dir.Fd()), fixAttribute, []byte("yes"), 0)
		lost = reachesAll(root, v)
		return cmp.Or(lost, err)
	}
	return w.walk(root, after)
}

// reachesAll fails unless the mount has all of the volume's subvolumes up. The
// client answers that by itself.
func reachesAll(root *os.File, v state.Volume) error {
	text, err := os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/.meta/graphs/active/%s-dht/private", root.Fd(), v.Name))
	if err != nil {
		return fmt.Errorf("ask the mount for its subvolumes: %w", err)
	}
	if up := subvolumesUp(string(text)); up != len(v.Subvols) {
		return fmt.Errorf("%d of the %d subvolumes are in reach", up, len(v.Subvols))
	}
	return nil
}

func subvolumesUp(private string) (up int) {
	for line := range strings.Lines(private) {
		if strings.HasPrefix(line, "subvolume_status[") && strings.HasSuffix(line, "= 1\n") {
			up++
		}
	}
	return up
}
