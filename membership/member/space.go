package member

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// leastFree is what a member needs free to start: enough for its first commits.
const leastFree = 1 << 20

// checkFreeSpace fails only if the file system of dir is full. It writes to find
// out, because the counts of free blocks include some that nobody may use.
func checkFreeSpace(dir string) error {
	probe := filepath.Join(dir, "room.tmp")
	defer func() { _ = os.Remove(probe) }()
	if err := os.WriteFile(probe, make([]byte, leastFree), 0o600); errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("the disk of %s is full; free some space there, and the member starts again by itself", dir)
	}
	return nil
}
