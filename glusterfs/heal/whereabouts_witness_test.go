package heal

import (
	"path/filepath"
	"testing"
)

// A power cut left the third brick with changes of the directory that the others lost. They
// went on without it, and a client's fsync falls between the looks at their fragments.
func TestABrickThatIsAheadOfAllHoldersEndsNoFile(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		all := newTrees(t, 3)
		if rotated {
			all.touch("old")
			mv(all, "old", "log")
			mv(all[:2], "log", "log.1")
		}
		all[:2].touch("new")
		mv(all[:2], "new", "log")
		for place, version := range []uint64{11, 11, 15} {
			all[place].mark(all[place].path, disperseVersion, version)
		}
		all[0].mark(filepath.Join(all[0].path, "log"), disperseVersion, 7)
		all[1].mark(filepath.Join(all[1].path, "log"), disperseVersion, 8)
		follow(all, 0)
		if got := pathsOf(all, idOfPath("new")); got[0] != "log" || got[1] != "log" {
			t.Errorf("rotated %v: the file is at %q", rotated, got)
		}
	}
}
