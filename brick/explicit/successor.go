package explicit

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// checkSuccessor has the checks that only a replacement must pass. Its heal
// would delete the files of the directory, or spread them to the other bricks.
func checkSuccessor(b state.Brick, d directory) error {
	switch want := b.Disk.Mount; {
	case d.wasBrick || d.hasHandles:
		return refuse("%s is or was a brick, and a replacement must be blank; mount a blank disk there, move the directory away, or name another",
			b.Path)
	case d.hasEntries:
		return refuse("%s holds files, and a replacement must be blank; move them away, or name another directory", b.Path)
	case want != "" && d.mount != want && !within(d.mount, want) && !b.Allow.RootFilesystem:
		return refuse(`no disk is mounted at %s, where the old brick's was; mount one, `+
			`or set the flag "allow-root-dir" to use the file system at %s`, want, d.mount)
	}
	return nil
}

// clearAttributes takes GlusterFS's attributes off a blank directory. The brick that
// ran at its path as the disk was changed may have blamed another there.
func clearAttributes(dir string) error {
	list := make([]byte, 64<<10)
	n, err := unix.Listxattr(dir, list)
	if err != nil {
		return fmt.Errorf("list the attributes of %s: %w", dir, err)
	}
	for name := range strings.SplitSeq(string(list[:n]), "\x00") {
		begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if begins(ondisk.AFRPrefix) || begins(ondisk.ECPrefix) || begins(ondisk.GlusterFSPrefix) {
			if err := unix.Removexattr(dir, name); err != nil {
				return fmt.Errorf("take %s off %s: %w", name, dir, err)
			}
		}
	}
	return nil
}
