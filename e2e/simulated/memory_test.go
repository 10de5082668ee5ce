package simulated

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func availableMemory() (uint64, error) { return bytesIn("/proc/meminfo", "MemAvailable") }

// heldMemory is what the run's processes hold, files aside. They are all that
// its /proc shows.
func heldMemory() (sum uint64) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status") // The pattern is valid.
	for _, path := range paths {
		held, _ := bytesIn(path, "RssAnon") // One that has ended holds nothing.
		sum += held
	}
	return sum
}

// bytesIn reads the line "KEY: N kB" of a file in /proc.
func bytesIn(path, key string) (uint64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		var kB uint64
		if _, err := fmt.Sscanf(line, key+": %d kB", &kB); err == nil {
			return kB << 10, nil
		}
	}
	return 0, fmt.Errorf("%s has no %s", path, key)
}
