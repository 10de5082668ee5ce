package transaction

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// replica3 returns a pending volume whose brick n is on peer n.
func replica3() state.Volume {
	sv := state.Subvol{Kind: state.Replicate}
	for n := range byte(3) {
		sv.Slots = append(sv.Slots, state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{n}, PeerID: uuid.UUID{n}}})
	}
	return state.Volume{ID: uuid.New(), Name: "v", Pending: true, Generation: 2, Subvols: []state.Subvol{sv}}
}

func TestAPendingVolumeIsDecidedByItsRecords(t *testing.T) {
	for name, test := range map[string]struct {
		provisioned    int
		edit           func(*state.Volume)
		accepted, kept bool
	}{
		"a quorum is made":       {2, func(*state.Volume) {}, true, true},
		"too few are made":       {1, func(*state.Volume) {}, false, false},
		"all were demanded":      {2, func(v *state.Volume) { v.NoDeferral = true }, false, false},
		"all demanded and made":  {3, func(v *state.Volume) { v.NoDeferral = true }, true, true},
		"restored from a backup": {0, func(v *state.Volume) { v.Generation = 1 }, true, true},
		"accepted by another":    {0, func(v *state.Volume) { v.Pending = false }, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			pending := replica3()
			stored := pending
			test.edit(&stored)
			records := []any{state.Pool{Generation: 2}, stored}
			for i, slot := range stored.Slots() {
				records = append(records, state.Brick{BrickRef: slot.BrickRef, Provisioned: i < test.provisioned})
			}
			c := store.NewChange(store.NewSnapshot(records...))

			accepted, err := decideCreate(c, pending, false)
			require.NoError(t, err)
			require.Equal(t, test.accepted, accepted)
			after, kept := c.Volume("v")
			require.Equal(t, test.kept, kept)
			require.False(t, after.Pending)
			for _, slot := range stored.Slots() {
				_, removed := c.Removal(slot.BrickRef)
				require.Equal(t, !test.kept, removed)
			}
		})
	}
}

func TestACreateThatAnotherPeerFinalizedCountsAsUndoneOnlyOnEvidence(t *testing.T) {
	pending, namesake := replica3(), state.Volume{ID: uuid.New(), Name: "v"}
	brick := state.Brick{BrickRef: pending.Slots()[1].BrickRef}
	for name, test := range map[string]struct {
		records []any
		want    error
	}{
		"undone":                  {[]any{state.Removal{Brick: brick, Undone: true}}, nil},
		"accepted and deleted":    {[]any{state.Removal{Brick: brick}}, errFinalizedUnseen},
		"gone without trace":      {nil, errFinalizedUnseen},
		"name taken by a new one": {[]any{namesake}, errFinalizedUnseen},
	} {
		c := store.NewChange(store.NewSnapshot(test.records...))
		accepted, err := decideCreate(c, pending, false)
		require.False(t, accepted, name)
		require.Equal(t, test.want, err, name)
		_, kept := c.Volume("v")
		require.Equal(t, name == "name taken by a new one", kept, name)
	}
}

func TestAnExpansionThatAnotherPeerFinalizedCountsAsUndoneOnlyOnEvidence(t *testing.T) {
	added := replica3().Subvols[0]
	before := state.Volume{
		ID: uuid.New(), Name: "v", Subvols: []state.Subvol{{}}, Expansion: &state.Expansion{ID: uuid.New(), Subvols: []state.Subvol{added}},
	}
	with := func(subvols ...state.Subvol) state.Volume {
		return state.Volume{ID: before.ID, Name: "v", Subvols: append([]state.Subvol{{}}, subvols...)}
	}
	for name, test := range map[string]struct {
		now      state.Volume
		accepted bool
		want     error
	}{
		"accepted":                 {with(added), true, nil},
		"its first brick replaced": {with(state.Subvol{Slots: added.Slots[1:]}), true, nil},
		"undone":                   {with(), false, nil},
		"some subvolume was added": {with(state.Subvol{}), false, errFinalizedUnseen},
		"the volume was deleted":   {state.Volume{Name: "other"}, false, errFinalizedUnseen},
	} {
		accepted, err := decideExpansion(store.NewChange(store.NewSnapshot(test.now)), before, true)
		require.Equal(t, []any{test.accepted, test.want}, []any{accepted, err}, name)
	}
}

// slowPeers answer after their delay that their brick is made.
type slowPeers [3]time.Duration

func (slowPeers) Online(uuid.UUID) bool { return true }

func (s slowPeers) Ask(ctx context.Context, peer uuid.UUID, _ wire.Query) (wire.Report, error) {
	select {
	case <-time.After(s[peer[0]]):
		return wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{peer: {Provisioned: true}}}, nil
	case <-ctx.Done():
		return wire.Report{}, ctx.Err()
	}
}

func TestAStragglerIsWaitedForOnlyBrieflyOnceThereIsQuorum(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		peers slowPeers
		took  time.Duration
		last  error
	}{
		"all answer":           {slowPeers{s, 2 * s, 5 * s}, 5 * s, nil},
		"one hangs":            {slowPeers{s, 2 * s, time.Hour}, 2*s + stragglerGrace, ErrNoAnswer},
		"the quorum is slow":   {slowPeers{s, 15 * s, 16 * s}, 16 * s, nil},
		"there is no majority": {slowPeers{s, time.Hour, time.Hour}, 20 * s, ErrNoAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 20*s)
				defer cancel()
				v, start := replica3(), time.Now()
				answers := Converge(ctx, test.peers, v, 1, func(a Answers) bool { return built(v, a) })
				require.Equal(t, test.took, time.Since(start))
				require.Equal(t, test.last, answers[uuid.UUID{2}].Err)
			})
		})
	}
}
