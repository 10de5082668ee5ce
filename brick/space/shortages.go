package space

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	// shortageSlack is how long before or after it was seen a shortage may have lasted.
	shortageSlack = 4 * idlePause
	maxShortages  = 256
)

// Shortages is the times at which a dispersed brick was out of room, oldest first.
// They show which of its fragments differ from the others' for that reason.
type Shortages []struct{ From, To time.Time }

// Include reports whether the brick was out of room at t.
func (s Shortages) Include(t time.Time) bool {
	return slices.ContainsFunc(s, func(span struct{ From, To time.Time }) bool { return !t.Before(span.From) && !t.After(span.To) })
}

// After returns the first moment of a shortage that is not before t.
func (s Shortages) After(t time.Time) (_ time.Time, found bool) {
	for _, span := range s {
		if span.From.After(t) {
			return span.From, true
		} else if !span.To.Before(t) {
			return t.Add(-shortageSlack), true // Files have their times from a coarser clock.
		}
	}
	return time.Time{}, false
}

// with adds a shortage that is seen now, and began after the look before.
func (s Shortages) with(before, now time.Time) (_ Shortages, changed bool) {
	from, to, last := before.Add(-shortageSlack), now.Add(shortageSlack), len(s)-1
	switch {
	case s.Include(before) && s.Include(now.Add(shortageSlack/2)):
		return s, false
	case last >= 0 && s[last:].Include(from):
		return append(s[:last:last], Shortages{{s[last].From, to}}...), true
	}
	return append(s[max(len(s)+1-maxShortages, 0):], Shortages{{from, to}}...), true
}

// ShortageNotes is where the bricks' shortages are kept. They last as long as the host runs,
// because after a power cut a fragment may lack bytes for another reason.
type ShortageNotes struct {
	RunDir string
	Boot   uuid.UUID
}

func (n ShortageNotes) path(brick uuid.UUID) string {
	return filepath.Join(n.RunDir, "shortages-"+uuid.NewSHA1(n.Boot, brick[:]).String())
}

// Read returns a brick's shortages.
func (n ShortageNotes) Read(brick uuid.UUID) Shortages { return readShortages(n.path(brick)) }

func readShortages(note string) (s Shortages) {
	if text, err := os.ReadFile(note); err != nil || json.Unmarshal(text, &s) != nil {
		return nil // Then no fragment is taken to lack bytes for want of room.
	}
	return s
}

func (s Shortages) write(note string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(note+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(note+".new", note)
}
