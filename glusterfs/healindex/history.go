package healindex

import (
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// History remembers since when dispersed files have had the mark of a write in
// progress. A heal that fails leaves that mark, but renews the time of the file's
// last change, so by that time alone the file would pass for one being written.
//
// Its zero value is ready, and safe for concurrent use.
type History struct {
	mu sync.Mutex
	// byBrick has what the last reading of each brick found. Its values never change.
	byBrick map[string]dirtyFiles
}

type dirtyFiles map[uuid.UUID]dirtySince

// dirtySince says since when a file has been marked, if it was last written at a time.
type dirtySince struct{ since, written time.Time }

func (s *History) of(brick string) dirtyFiles {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byBrick[brick]
}

func (s *History) keep(brick string, found dirtyFiles) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byBrick == nil {
		s.byBrick = map[string]dirtyFiles{}
	}
	s.byBrick[brick] = found
	if len(found) == 0 {
		delete(s.byBrick, brick)
	}
}

// date sets a file's time of change back to that of the first reading that found it
// dirty, unless it was written since, and notes that for the next reading.
func (t *tally) date(gfid uuid.UUID, m *ondisk.Marks) {
	if t.Kind != state.Disperse || !m.Open || m.Failed {
		return
	}
	if last, ok := t.before[gfid]; ok && last.written.Equal(m.Written) {
		m.Changed = last.since
	}
	t.dirty[gfid] = dirtySince{since: m.Changed, written: m.Written}
}
