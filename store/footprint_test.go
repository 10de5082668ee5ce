package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAListTakesNoMoreRoomThanItNeeds(t *testing.T) {
	var records []any
	for range 100 {
		records = append(records, state.Peer{ID: uuid.New()})
	}
	snap := NewSnapshot(records...)
	require.Len(t, snap.Peers(), len(records))
	require.Nil(t, snap.Joiners())
	require.Nil(t, snap.Volumes())
	one := NewSnapshot(records[0])
	require.Equal(t, testing.AllocsPerRun(10, func() { one.Peers() }), testing.AllocsPerRun(10, func() { snap.Peers() }))
}

// longestWrite remembers the length of the longest write.
type longestWrite int

func (w *longestWrite) Write(p []byte) (int, error) {
	*w = max(*w, longestWrite(len(p)))
	return len(p), nil
}

func TestTheJournalIsWrittenARecordAtATime(t *testing.T) {
	var records []any
	for i := range 1000 {
		records = append(records, state.Volume{Name: fmt.Sprint("v", i)})
	}
	snap := NewSnapshot(records...)
	j := &journal{path: filepath.Join(t.TempDir(), "journal"), log: logrus.New()}
	var longest longestWrite
	size, err := j.writeBatch(&longest, snap, itemsIn(snap))
	require.NoError(t, err)
	require.Less(t, int(longest), 2*len(encode(records[0])))

	j.rewrite(snap)
	j.close()
	written, err := os.Stat(j.path)
	require.NoError(t, err)
	require.EqualValues(t, size, written.Size())
	require.Equal(t, snap.Volumes(), j.read().Volumes())
}
