package scrub

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestABrickThatStartsInADispersedRebuildHasABacklogUntilNamesAreCompared(t *testing.T) {
	b := state.Brick{Path: t.TempDir()}
	require.NoError(t, os.MkdirAll(filepath.Join(b.Path, ".glusterfs", "indices"), 0o700))
	count := func() int {
		found, err := disk.ReadBacklog(t.Context(), b, healindex.Query{Path: b.Path, Kind: state.Disperse})
		require.NoError(t, err)
		require.Zero(t, found.Entries, "a doubt must not have heals ordered")
		return found.Count()
	}
	subvol := state.Subvol{Kind: state.Disperse}
	require.NoError(t, requireEntryCheck(b, subvol))
	require.Zero(t, count())
	subvol.Rebuild.ID[0] = 1
	require.NoError(t, requireEntryCheck(b, subvol))
	require.Equal(t, 1, count())
	require.NoError(t, ecdir.NeedsEntryCheck(b.Path).Resolve(func() error { return nil }))
	require.Zero(t, count())
}

func TestComparisonsThatFailAreSpacedEverMoreUpToALimit(t *testing.T) {
	var c comparison
	var pauses []time.Duration
	now := time.Now()
	for range 70 {
		c = c.failed(errors.New("in vain"), now)
		pauses = append(pauses, c.retry.Sub(now))
	}
	require.Equal(t, []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}, pauses[:3])
	require.Equal(t, walkRetry, pauses[69])
}
