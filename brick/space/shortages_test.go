package space

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestShortagesCoverTheTimeBetweenLooksAndNoMore(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(int64(1000+seconds), 0) }
	var s Shortages
	for _, look := range []struct {
		before, now int
		changed     bool
	}{{0, 1, true}, {1, 2, false}, {2, 4, true}, {100, 101, true}} {
		var changed bool
		s, changed = s.with(at(look.before), at(look.now))
		require.Equal(t, look.changed, changed, look)
	}
	note := filepath.Join(t.TempDir(), "note")
	require.Empty(t, readShortages(note))
	require.NoError(t, s.write(note))
	s = readShortages(note)
	require.Len(t, s, 2)
	for seconds, want := range map[int]bool{-3: false, 0: true, 3: true, 6: true, 7: false, 97: false, 100: true, 104: false} {
		require.Equal(t, want, s.Include(at(seconds)), seconds)
	}
	since, found := s.After(at(50))
	require.True(t, found)
	require.True(t, since.Equal(at(98)))
	_, found = s.After(at(104))
	require.False(t, found)
}
