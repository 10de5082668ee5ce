package device

import (
	"fmt"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
)

// MountsBelow counts the mounts at each directory below root, by its name.
func MountsBelow(root string) (map[string]int, error) {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	if err != nil {
		return nil, fmt.Errorf("read the mount table: %w", err)
	}
	counts := map[string]int{}
	for _, m := range mounts {
		if name, err := filepath.Rel(root, m.Mountpoint); err == nil && name != "." {
			counts[name]++
		}
	}
	return counts, nil
}
