package brick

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

// shortages is the times at which a dispersed brick was out of room, oldest first.
// They show which of its fragments differ from the others' for that reason.
type shortages []struct{ From, To time.Time }

func (s shortages) include(t time.Time) bool {
	return slices.ContainsFunc(s, func(span struct{ From, To time.Time }) bool { return !t.Before(span.From) && !t.After(span.To) })
}

// after returns the first moment of a shortage that is not before t.
func (s shortages) after(t time.Time) (_ time.Time, found bool) {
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
func (s shortages) with(before, now time.Time) (_ shortages, changed bool) {
	from, to, last := before.Add(-shortageSlack), now.Add(shortageSlack), len(s)-1
	switch {
	case s.include(before) && s.include(now.Add(shortageSlack/2)):
		return s, false
	case last >= 0 && s[last:].include(from):
		return append(s[:last:last], shortages{{s[last].From, to}}...), true
	}
	return append(s[max(len(s)+1-maxShortages, 0):], shortages{{from, to}}...), true
}

// shortageNote is where a brick's shortages are kept. It lasts as long as the host runs,
// because after a power cut a fragment may lack bytes for another reason.
func (m *Manager) shortageNote(brick uuid.UUID) string {
	return filepath.Join(m.cfg.RunDir, "shortages-"+uuid.NewSHA1(m.boot.ID, brick[:]).String())
}

func readShortages(note string) (s shortages) {
	if text, err := os.ReadFile(note); err != nil || json.Unmarshal(text, &s) != nil {
		return nil // Then no fragment is taken to lack bytes for want of room.
	}
	return s
}

func (s shortages) write(note string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(note+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(note+".new", note)
}
