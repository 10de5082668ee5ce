package ec

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func fragment(version, size, length uint64) wire.Fragment {
	return wire.Fragment{
		Present: true, FragmentRecord: wire.FragmentRecord{Version: version, Size: size}, Length: length, LengthBeforeTruncate: length,
	}
}

func TestACutWriteIsRepairedOnlyWhereThatTakesNoGuess(t *testing.T) {
	type all = []wire.Fragment
	var absent wire.Fragment
	old, grown, recorded := fragment(1, 300, 512), fragment(1, 300, 1024), fragment(2, 1100, 1024)
	long, cut, rewritten := fragment(1, 3000, 1536), fragment(1, 3000, 1024), fragment(3, 1100, 1024)
	busy, trimmed := grown, old
	busy.Busy, trimmed.LengthBeforeTruncate = true, 1024
	truncated := func(size, length uint64) wire.Fragment {
		f := fragment(2, size, length)
		f.SameBoot = true
		return f
	}
	whole, halfMended := fragment(2, 3000, 1536), fragment(2, 1024, 512)
	halfMended.LengthBeforeTruncate = 1536
	for name, test := range map[string]struct {
		fragments all
		want      verdict
	}{
		"one is behind":                       {all{recorded, recorded, old}, leave},
		"one is being healed":                 {all{recorded, recorded, fragment(SinkBit, 0, 512)}, leave},
		"a write reached one":                 {all{grown, old, old}, leave},
		"a create reached one":                {all{grown, absent, absent}, leave},
		"a client is writing":                 {all{busy, grown, grown}, leave},
		"a record reached one of two":         {all{recorded, grown, old}, complete},
		"the same, of a new file":             {all{absent, fragment(0, 0, 1024), recorded}, complete},
		"a crash between version and size":    {all{recorded, fragment(2, 300, 1024), old}, complete},
		"the same, of a file made shorter":    {all{cut, rewritten, long}, complete},
		"the same, of a file made empty":      {all{long, fragment(1, 3000, 0), fragment(2, 0, 0)}, complete},
		"the third took half of the rewrite":  {all{cut, rewritten, fragment(1, 3000, 0)}, complete},
		"the third has that length anyway":    {all{cut, rewritten, fragment(1, 1100, 1024)}, stuck},
		"the third has grown since":           {all{cut, rewritten, fragment(1, 3000, 2048)}, stuck},
		"the one made shorter was stale":      {all{cut, rewritten, fragment(2, 3000, 1536)}, stuck},
		"a new file has no record":            {all{fragment(0, 0, 512), fragment(0, 0, 512), absent}, empty},
		"a power cut took the contents":       {all{recorded, fragment(0, 0, 0), fragment(0, 0, 512)}, empty},
		"an append has no record":             {all{grown, grown, grown}, undo},
		"its record reached one of three":     {all{grown, recorded, grown}, undo},
		"a crash after one was shortened":     {all{trimmed, grown, grown}, undo},
		"an unrecorded append missed one":     {all{grown, grown, old}, undo},
		"a crash after that one was marked":   {all{trimmed, grown, fragment(1|SinkBit, 300, 512)}, undo},
		"a truncation reached one of two":     {all{truncated(3000, 512), whole, old}, shorten},
		"a crash after its size was set":      {all{truncated(1024, 512), whole, old}, shorten},
		"a crash after the other was cut":     {all{truncated(3000, 512), halfMended, old}, shorten},
		"a truncation to 0 has no record":     {all{truncated(3000, 0), truncated(3000, 0), absent}, shorten},
		"another has lost its size":           {all{truncated(3000, 512), truncated(3000, 512), absent}, stuck},
		"a recorded one lost its bytes":       {all{recorded, fragment(2, 1100, 0), grown}, stuck},
		"each has grown differently":          {all{fragment(1, 300, 1536), grown, old}, stuck},
		"the one that grew was stale":         {all{fragment(3, 1100, 1024), grown, fragment(2, 300, 512)}, stuck},
		"the one that grew was being healed":  {all{recorded, fragment(SinkBit, 0, 1024), old}, stuck},
		"three versions of one length":        {all{old, fragment(2, 300, 512), fragment(3, 300, 512)}, stuck},
		"a recorded fragment lost its length": {all{recorded, fragment(2, 1100, 0), absent}, stuck},
	} {
		t.Run(name, func(t *testing.T) {
			got, repairs := stripes{k: 2, fragments: test.fragments}.judge()
			require.Equal(t, test.want, got)
			if got == leave || got == stuck {
				require.Empty(t, repairs)
				return
			}
			after := stripes{k: 2}
			for _, m := range repairs {
				after.fragments = append(after.fragments, fragment(m.Record.Version, m.Record.Size, m.Length))
			}
			for i, m := range repairs {
				f := after.fragments[i]
				source := after.count(func(g wire.Fragment) bool { return sameRecord(f, g) && after.sound(g) }) >= 2
				require.LessOrEqual(t, m.KeepFrom, m.Length, "what is cut off is kept")
				require.True(t, source || m.KeepFrom == 0, "what a heal overwrites is kept")
			}
			if got == undo {
				for i, m := range repairs {
					require.True(t, m.Seen.LengthBeforeTruncate == 1024 || !sameRecord(after.fragments[i], old), "one that missed the append is no source")
				}
			}
			got, _ = after.judge()
			require.Equal(t, leave, got, "GlusterFS can heal what is left")
		})
	}
}

// directories stands in for the peers, with a directory for each brick.
type directories map[uuid.UUID]string

func (d directories) Fragments(_ context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	f, err := ondisk.ReadFragment(d[q.Brick.ID], q.Files[0].GFID, time.Now())
	return []wire.Fragment{f}, err
}

func (d directories) RepairFragment(ctx context.Context, m wire.FragmentRepair) error {
	return Apply(ctx, d[m.Brick.ID], m)
}

func TestNoFragmentChangesWhileOneIsOpenOrAfterOneWasWritten(t *testing.T) {
	const contents = "never recorded"
	gfid, bricks, sv := uuid.New(), directories{}, state.Subvol{Kind: state.Disperse, Redundancy: 1}
	var paths []string
	for range 3 {
		ref, id := state.BrickRef{ID: uuid.New()}, gfid.String()
		bricks[ref.ID], sv.Slots = t.TempDir(), append(sv.Slots, state.Slot{BrickRef: ref})
		path := filepath.Join(bricks[ref.ID], ".glusterfs", id[:2], id[2:4], id)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
		paths = append(paths, path)
	}
	requireAll := func(want string, paths ...string) {
		t.Helper()
		for _, path := range paths {
			got, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		}
	}

	open, err := os.Open(paths[2])
	require.NoError(t, err)
	outcomes, err := RepairPartialWrites(t.Context(), bricks, nil, sv, []uuid.UUID{gfid})
	require.NoError(t, errors.Join(err, open.Close()))
	require.Equal(t, []Outcome{{GFID: gfid, Err: errOpen}}, outcomes)
	requireAll(contents, paths...)
	require.NoDirExists(t, filepath.Join(bricks[sv.Slots[2].ID], ondisk.SetAsideDir), "a file that is open is not copied")

	for want, options := range map[error]map[string]string{
		errSharded:  {"features/shard.shard": "on"},
		errLongLock: {"cluster/disperse.eager-lock-timeout": "60"},
	} {
		outcomes, err = RepairPartialWrites(t.Context(), bricks, options, sv, []uuid.UUID{gfid})
		require.NoError(t, err)
		require.Equal(t, []Outcome{{GFID: gfid, Err: want}}, outcomes)
	}
	sv.Slots[0].Stage, sv.Slots[1].Stage = state.Filling, state.Filling
	outcomes, err = RepairPartialWrites(t.Context(), bricks, nil, sv, []uuid.UUID{gfid})
	require.NoError(t, err)
	require.Equal(t, []Outcome{{GFID: gfid}}, outcomes)
	sv.Slots[0].Stage, sv.Slots[1].Stage = state.StageHealed, ""
	requireAll(contents, paths...)

	first := bricks[sv.Slots[0].ID]
	seen, err := ondisk.ReadFragment(first, gfid, time.Now())
	require.NoError(t, err)
	earlier := seen
	earlier.Written--
	require.ErrorIs(t, Apply(t.Context(), first, wire.FragmentRepair{GFID: gfid, Seen: earlier}), errChanged)
	require.ErrorIs(t, Apply(t.Context(), first, wire.FragmentRepair{GFID: gfid, Prepare: true}), errChanged, "it was judged absent")
	requireAll(contents, paths...)

	outcomes, err = RepairPartialWrites(t.Context(), bricks, nil, sv, []uuid.UUID{gfid})
	require.NoError(t, err)
	require.Equal(t, []Outcome{{GFID: gfid, How: "emptied"}}, outcomes)
	requireAll("", paths...)
	requireAll(contents, ondisk.SetAsidePath(first, gfid, seen, 0))
	after, err := ondisk.ReadFragment(first, gfid, time.Now())
	require.NoError(t, err)
	require.Equal(t, seen.Length, after.LengthBeforeTruncate)
}
