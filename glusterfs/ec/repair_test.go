package ec

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestABrickThatIsBeingFilledIsNoWitness(t *testing.T) {
	recorded := fragment(2, 1100, 1024)
	// The second brick's forerunner may have had the record too.
	for _, fragments := range [][]wire.Fragment{
		{recorded, {}, fragment(1, 300, 1024)},
		{recorded, fragment(0, 0, 0), fragment(0, 0, 512)},
		{recorded, fragment(1, 300, 1024), fragment(1, 300, 1024)},
	} {
		got, _ := stripes{k: 2, fragments: fragments}.judge()
		require.NotContains(t, []verdict{leave, stuck}, got)
		got, _ = stripes{k: 2, fragments: fragments, rebuilt: map[int]bool{1: true}}.judge()
		require.Equal(t, stuck, got, fragments)
	}
}

func TestAWriteIsCompletedDuringARebuildOnlyIfTheNewBrickTookIt(t *testing.T) {
	type all = []wire.Fragment
	recorded, unrecorded, missed := fragment(1, 7806, 4096), fragment(0, 0, 4096), fragment(0, 0, 0)
	for name, test := range map[string]struct {
		fragments all
		stale     bool
		want      verdict
	}{
		"it lacks only the record":     {fragments: all{missed, recorded, unrecorded}, want: complete},
		"it alone has the record":      {fragments: all{missed, unrecorded, recorded}, want: complete},
		"an append":                    {fragments: all{fragment(1, 300, 512), fragment(2, 1100, 1024), fragment(1, 300, 1024)}, want: complete},
		"it missed the write":          {fragments: all{unrecorded, recorded, missed}, want: stuck},
		"a heal made it grow":          {fragments: all{missed, recorded, fragment(SinkBit, 0, 4096)}, want: stuck},
		"its forerunner served beside": {fragments: all{missed, recorded, unrecorded}, stale: true, want: stuck},
	} {
		got, repairs := stripes{k: 2, fragments: test.fragments, rebuilt: map[int]bool{2: true}, stale: test.stale}.judge()
		require.Equal(t, test.want, got, name)
		if got == complete {
			require.Equal(t, repairs[1].Record, repairs[2].Record, name)
			require.NotZero(t, repairs[2].Record.Size, name)
			require.Equal(t, test.fragments[0].FragmentRecord, repairs[0].Record, name)
		}
	}

	recorded.Length, recorded.LengthBeforeTruncate, unrecorded.Length, unrecorded.LengthBeforeTruncate = 2048, 2048, 2048, 2048
	wide := all{recorded, recorded, recorded, unrecorded, missed, missed}
	got, _ := stripes{k: 4, fragments: wide, rebuilt: map[int]bool{2: true, 3: true}}.judge()
	require.Equal(t, complete, got, "two new bricks took it")
	got, _ = stripes{k: 4, fragments: wide, rebuilt: map[int]bool{3: true, 4: true}}.judge()
	require.Equal(t, stuck, got, "one of two new bricks took it")
}

// stepper repairs fragments in memory, and shows each state that a kill can leave.
// A brick's id is its place.
type stepper struct {
	PeerClient
	fragments []wire.Fragment
	look      func()
}

func (s stepper) RepairFragment(_ context.Context, m wire.FragmentRepair) error {
	f := &s.fragments[m.Brick.ID[0]]
	if *f != m.Seen {
		return errChanged
	} else if m.Prepare {
		return nil
	}
	if m.Length < f.Length {
		f.Length, f.LengthBeforeTruncate = m.Length, m.Length
		s.look()
		f.LengthBeforeTruncate = m.Seen.LengthBeforeTruncate
		s.look()
	}
	f.Version = m.Record.Version
	s.look()
	f.Size = m.Record.Size
	s.look()
	return nil
}

func TestAKillNeverTurnsADoubtfulWriteIntoACompletedOne(t *testing.T) {
	old, grown, fresh, recorded := fragment(1, 300, 512), fragment(1, 300, 1024), fragment(0, 0, 1024), fragment(2, 1100, 1024)
	wide := fragment(2, 2100, 1024)
	for _, fragments := range [][]wire.Fragment{
		{grown, recorded, grown},
		{fresh, recorded, fresh},
		{grown, grown, wide, grown, grown, old},
		{fresh, wide, wide, fresh, fresh, {}},
	} {
		s := stripes{k: len(fragments) / 3 * 2, fragments: slices.Clone(fragments)}
		first, repairs := s.judge()
		require.Contains(t, []verdict{undo, empty}, first, fragments)
		var sv state.Subvol
		for i := range fragments {
			sv.Slots = append(sv.Slots, state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{byte(i)}}})
		}
		var got verdict
		require.NoError(t, applyInOrder(t.Context(), stepper{fragments: s.fragments, look: func() {
			got, _ = s.judge()
			require.Contains(t, []verdict{first, leave, stuck}, got, "%v became %v", fragments, s.fragments)
		}}, sv, uuid.New(), repairs))
		require.Equal(t, leave, got)
	}
}

func TestOnlyARegularFileOfAMountedBrickIsAFragment(t *testing.T) {
	brick, link := t.TempDir(), uuid.New()
	_, err := ondisk.ReadFragment(brick, link, time.Now())
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, errors.Join(
		os.WriteFile(filepath.Join(brick, "other"), []byte("contents"), 0o600),
		os.MkdirAll(filepath.Dir(ondisk.HandlePath(brick, link)), 0o700),
		os.Symlink("../../00/00/"+ondisk.RootGFID().String()+"/other", ondisk.HandlePath(brick, link))))
	f, err := ondisk.ReadFragment(brick, link, time.Now())
	require.NoError(t, err)
	require.Zero(t, f)
}

func TestWhatIsSetAsideIsBounded(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "earlier"), make([]byte, 60), 0o600))
	require.NoError(t, checkRoom(dir, 40, 80, 1000))
	require.ErrorContains(t, checkRoom(dir, 40, 79, 1000), "free space")
	require.ErrorContains(t, checkRoom(dir, 41, 900, 1000), "move older copies away")
}

func TestANewBrickIsAWitnessOnceTheBricksThatItReplacesAreHeard(t *testing.T) {
	type all = []wire.Fragment
	var absent wire.Fragment
	old, grown, recorded, fresh := fragment(1, 300, 512), fragment(1, 300, 1024), fragment(2, 1100, 1024), fragment(0, 0, 1024)
	wide := fragment(2, 2100, 1024)
	for name, test := range map[string]struct {
		// The last of the fragments is the new brick's.
		fragments, former all
		want              verdict
	}{
		"neither has the file":             {all{fresh, recorded, absent}, all{absent}, complete},
		"neither took the append":          {all{grown, recorded, old}, all{old}, complete},
		"the old one never served":         {all{grown, recorded, absent}, nil, complete},
		"the old one took the append":      {all{grown, recorded, absent}, all{grown}, stuck},
		"the old one has the record":       {all{grown, recorded, absent}, all{recorded}, stuck},
		"it has the record without bytes":  {all{grown, recorded, absent}, all{fragment(2, 1100, 0)}, stuck},
		"it has a later, shorter file":     {all{grown, recorded, absent}, all{fragment(3, 300, 512)}, stuck},
		"it is ahead of the one that grew": {all{grown, fragment(3, 1100, 1024), absent}, all{fragment(2, 300, 512)}, stuck},
		"the second old one took it":       {all{grown, recorded, absent}, all{old, grown}, stuck},
		"four of six took the append":      {all{wide, grown, grown, grown, old, absent}, all{old}, complete},
		"the old one was a fifth":          {all{wide, grown, grown, grown, old, absent}, all{grown}, stuck},
		"only one has a size":              {all{fragment(0, 0, 512), recorded, absent}, all{absent}, empty},
		"the old one has a size too":       {all{fragment(0, 0, 512), recorded, absent}, all{recorded}, stuck},
		"an append has no record":          {all{grown, absent, grown}, all{old}, undo},
		"the old one has a later record":   {all{grown, absent, grown}, all{recorded}, stuck},
	} {
		n := len(test.fragments)
		s := stripes{k: n / 3 * 2, fragments: test.fragments, rebuilt: map[int]bool{n - 1: true}}
		got, _ := s.judge()
		require.Equal(t, stuck, got, name)
		s.former, s.heard = test.former, true
		got, _ = s.judge()
		require.Equal(t, test.want, got, name)
		s.stale = true
		got, _ = s.judge()
		require.Equal(t, stuck, got, name)
	}
}

// shelf stands in for the peers, with one fragment for each brick that answers.
type shelf map[uuid.UUID]wire.Fragment

func (s shelf) Fragments(_ context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	f, ok := s[q.Brick.ID]
	if !ok {
		return nil, errors.New("no answer")
	}
	return []wire.Fragment{f}, nil
}

func (s shelf) RepairFragment(_ context.Context, m wire.FragmentRepair) error {
	if !m.Prepare {
		s[m.Brick.ID] = fragment(m.Record.Version, m.Record.Size, m.Length)
	}
	return nil
}

func TestACutWriteWaitsForEveryReplacedBrickThatEverServed(t *testing.T) {
	ref := func(n byte) state.BrickRef { return state.BrickRef{ID: uuid.UUID{n}} }
	grown, recorded := fragment(1, 300, 1024), fragment(2, 1100, 1024)
	bricks := shelf{{1}: grown, {2}: recorded, {3}: {}, {4}: {}}
	sv := state.Subvol{
		Kind: state.Disperse, Redundancy: 1,
		Slots:   []state.Slot{{BrickRef: ref(1)}, {BrickRef: ref(2)}, {BrickRef: ref(3), Stage: state.Filling}},
		Rebuild: state.Rebuild{Former: []state.Former{{BrickRef: ref(4)}, {BrickRef: ref(5), PeerName: "e"}, {BrickRef: ref(6), Unused: true}}},
	}
	settle := func() Outcome {
		outcomes, err := RepairPartialWrites(t.Context(), bricks, nil, sv, []uuid.UUID{{}})
		require.NoError(t, err)
		require.Len(t, outcomes, 1)
		return outcomes[0]
	}
	require.ErrorContains(t, settle().Err, "the replaced brick on e")
	sharded, err := RepairPartialWrites(t.Context(), bricks, map[string]string{"features/shard.shard": "on"}, sv, []uuid.UUID{{}})
	require.NoError(t, err)
	require.Equal(t, []Outcome{{Err: errSharded}}, sharded, "no answer would help")
	bricks[uuid.UUID{5}] = recorded
	require.Zero(t, settle())
	require.Equal(t, grown, bricks[uuid.UUID{1}])
	bricks[uuid.UUID{5}] = fragment(1, 300, 512)
	sv.Rebuild.Former[0].Stale = true
	require.Zero(t, settle(), "a brick that no record names may have taken the write")
	sv.Rebuild.Former[0].Stale = false
	require.Equal(t, Outcome{How: "completed"}, settle())
	require.Equal(t, recorded, bricks[uuid.UUID{1}])
}
