package repair

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestAReplacementRisksOnlyWhatItsRequesterAllows(t *testing.T) {
	replica, arbiter := api.VolumeCreateRequest{Replica: 3}, api.VolumeCreateRequest{Replica: 2, Arbiter: 1}
	pair := api.VolumeCreateRequest{Replica: 2}
	const never = rebuild.ByForce + 1
	for name, test := range map[string]struct {
		shape api.VolumeCreateRequest
		given func(*stage)
		least rebuild.Requester
	}{
		"survivors blame only the source":   {replica, func(s *stage) { s.off(0); s.blame(1, "a") }, rebuild.ByRepair},
		"one survivor is whole":             {replica, func(s *stage) { s.off(0); s.blame(1, "c") }, rebuild.ByRepair},
		"survivors blame each other":        {replica, func(s *stage) { s.off(0); s.blame(1, "c"); s.blame(2, "b") }, rebuild.ByForce},
		"the source blames both survivors":  {replica, func(s *stage) { s.blame(0, "b"); s.blame(0, "c") }, rebuild.ByForce},
		"the absent were a quorum":          {replica, func(s *stage) { s.off(0, 1) }, rebuild.ByOperator},
		"one of the absent was never made":  {replica, func(s *stage) { s.off(0, 1); s.undo(1) }, rebuild.ByRepair},
		"a working source beside an absent": {replica, func(s *stage) { s.off(1) }, rebuild.ByForce},
		"a survivor cannot be read": {
			replica, func(s *stage) { s.off(0); s.report(1, func(r *wire.BrickReport) { r.Findings.Done = false }) }, rebuild.ByForce,
		},
		"a survivor's backlog is unread": {
			replica, func(s *stage) { s.off(0); s.report(1, func(r *wire.BrickReport) { r.BacklogUnread = true }) }, rebuild.ByForce,
		},
		"a survivor has yet to grow": {replica, func(s *stage) {
			s.off(0)
			s.blame(1, "a")
			s.report(1, func(r *wire.BrickReport) { r.Error = "no room" })
		}, rebuild.ByRepair},
		"one of two replicas is away":       {pair, func(s *stage) { s.off(0) }, rebuild.ByOperator},
		"one of two replicas is lost":       {pair, func(s *stage) { s.fail(0, wire.StorageGone, 0) }, rebuild.ByRepair},
		"another brick is being rebuilt":    {replica, func(s *stage) { s.replace(t, 1, rebuild.ByOperator) }, rebuild.ByForce},
		"the arbiter blames the data brick": {arbiter, func(s *stage) { s.off(0); s.blame(2, "b") }, rebuild.ByForce},
		"only the arbiter answers":          {arbiter, func(s *stage) { s.off(0, 1) }, never},
		"only the arbiter has its storage": {
			arbiter, func(s *stage) { s.fail(0, wire.StorageGone, 0); s.fail(1, wire.StorageGone, 0) }, rebuild.ByForce,
		},
		"fragments were not found complete": {api.VolumeCreateRequest{Disperse: 3}, func(s *stage) { s.off(0) }, rebuild.ByForce},
		"too few fragments answer":          {api.VolumeCreateRequest{Disperse: 3}, func(s *stage) { s.off(0, 1) }, never},
		"a plain brick that works":          {api.VolumeCreateRequest{}, func(*stage) {}, never},
		"a plain brick that is away":        {api.VolumeCreateRequest{}, func(s *stage) { s.off(0) }, never},
		"a plain brick that is lost":        {api.VolumeCreateRequest{}, func(s *stage) { s.fail(0, wire.StorageGone, 0) }, rebuild.ByForce},
	} {
		s := newStage(t, test.shape)
		test.given(s)
		seen := s.view()
		for by := range never {
			err := seen.Permit(seen.WithAbsent([]state.Slot{s.slot(0)}), by)
			require.Equal(t, by >= test.least, err == nil, "%s, requester %d: %v", name, by, err)
		}
	}
}

func TestAReplacementOfAReplacementKeepsTheFirstBrickUntilTheEnd(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	first := s.slot(0)
	s.off(0)
	s.replace(t, 0, rebuild.ByRepair)
	second, begun := s.slot(0), s.view().Rebuild
	require.Equal(t, []any{first.Name, state.Waiting, false}, []any{second.Name, second.Stage, begun.Contained()})

	s.off(0)
	s.replace(t, 0, rebuild.ByRepair)
	require.Equal(t, []string{"kept", "removed"}, []string{s.fate(first.BrickRef), s.fate(second.BrickRef)})
	require.NotEqual(t, begun.ID, s.view().Rebuild.ID)

	deleted := &stage{Change: store.NewChange(s.Snapshot)}
	transaction.DropVolume(deleted.Change, s.view().Volume)
	for _, d := range deleted.Devices() {
		require.Zero(t, d.Claimed)
	}

	s.startNewBricks()
	s.finishHeal()
	sv := s.view().Subvol
	require.Equal(t, "removed", s.fate(first.BrickRef))
	require.Len(t, sv.At(state.StageHealed), 3)
	require.Zero(t, sv.Rebuild)
}

func TestAHalfFilledBrickIsKeptIfFilesMayNeedItsFragments(t *testing.T) {
	for want, req := range map[string]api.VolumeCreateRequest{"removed": {Replica: 3}, "kept": {Disperse: 3}} {
		s := newStage(t, req)
		s.replace(t, 0, rebuild.ByOperator)
		v := s.view().Volume.WithSlot(s.slot(0).Name, func(slot *state.Slot) { slot.Stage = state.Filling })
		s.Put(v)
		filling := s.slot(0)
		b, _ := s.Brick(filling.BrickRef)
		b.Provisioned = true
		s.Put(b)
		s.replace(t, 0, rebuild.ByOperator)
		require.Equal(t, want, s.fate(filling.BrickRef))
	}
}

func TestADeferredBrickIsTakenForEmptyOnlyIfTheRecordsWereNeverRestored(t *testing.T) {
	for generation, want := range []string{"removed", "kept"} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 3})
		s.Put(state.Pool{Format: state.Format, Generation: uint64(generation)})
		old := s.slot(2)
		s.off(2)
		s.undo(2)
		s.replace(t, 2, rebuild.ByOperator)
		require.Equal(t, want, s.fate(old.BrickRef))
		require.Equal(t, generation == 0, s.view().Rebuild.Contained())
		require.Equal(t, state.Waiting, s.slot(2).Stage)
	}
}

func TestBeginningASubvolumeAgainDestroysNothingThatIsLeft(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.view().Slots
	s.fail(0, wire.StorageGone, 0)
	s.fail(1, wire.DeviceMissing, 0)
	s.replace(t, 0, rebuild.ByForce)
	require.Equal(t, []string{"removed", "disowned", "disowned"},
		[]string{s.fate(old[0].BrickRef), s.fate(old[1].BrickRef), s.fate(old[2].BrickRef)})
	require.Len(t, s.view().At(state.StageHealed), 3)
}

func TestRepairWaitsForItsGracesAndBrakes(t *testing.T) {
	const deferred, data = time.Minute, time.Hour
	away := func(span time.Duration, peers ...int) func(*stage, *repairPolicy) {
		return func(s *stage, c *repairPolicy) {
			for _, i := range peers {
				s.answers[s.peers[i].ID], c.away[s.peers[i].ID] = transaction.Answer{Err: transaction.ErrOffline}, span
			}
		}
	}
	failing := func(kind wire.FaultKind, span time.Duration) func(*stage, *repairPolicy) {
		return func(s *stage, _ *repairPolicy) { s.fail(0, kind, span) }
	}
	peer := func(p state.Peer) func(*stage, *repairPolicy) {
		return func(s *stage, _ *repairPolicy) { p.ID = s.peers[0].ID; s.Put(p) }
	}
	unprovisioned := func(s *stage, _ *repairPolicy) { s.undo(0) }
	type given = []func(*stage, *repairPolicy)
	for name, test := range map[string]struct {
		given given
		moves bool
		says  string
	}{
		"all is well":            {nil, false, ""},
		"data within its grace":  {given{away(deferred, 0)}, false, ""},
		"data past its grace":    {given{away(data, 0)}, true, ""},
		"deferred past its own":  {given{away(deferred, 0), unprovisioned}, true, ""},
		"silent but leased":      {given{func(s *stage, _ *repairPolicy) { s.off(0) }}, false, ""},
		"turned off":             {given{away(data, 0), func(_ *stage, c *repairPolicy) { c.graces.Lost = 0 }}, false, ""},
		"storage gone":           {given{failing(wire.StorageGone, 0)}, true, ""},
		"device just missing":    {given{failing(wire.DeviceMissing, deferred)}, false, ""},
		"device long missing":    {given{failing(wire.DeviceMissing, data)}, true, ""},
		"never gets made":        {given{failing(wire.Unmade, deferred), unprovisioned}, true, ""},
		"maintenance":            {given{away(data, 0), peer(state.Peer{Maintenance: true})}, false, "maintenance"},
		"a third away":           {given{away(data, 0, 4)}, true, ""},
		"more than a third away": {given{away(data, 0, 4, 5)}, false, "a third"},
		"a second just gone":     {given{away(data, 0), away(deferred, 1)}, false, "together"},
		"not surveyed": {given{
			away(data, 0), func(s *stage, _ *repairPolicy) { s.Put(state.Pool{Format: state.Format, Generation: 2}) },
		}, false, "recovered"},
		"drain":                  {given{peer(state.Peer{Draining: true})}, true, ""},
		"drain beside an absent": {given{peer(state.Peer{Draining: true}), away(0, 1)}, false, "gives up no other"},
		"drain while healing":    {given{peer(state.Peer{Draining: true}), func(s *stage, _ *repairPolicy) { s.blame(1, "c") }}, false, "healed"},
	} {
		s, c := newStage(t, api.VolumeCreateRequest{Replica: 3}),
			repairPolicy{graces: Graces{Deferred: deferred, Lost: data}, away: map[uuid.UUID]time.Duration{}}
		for _, apply := range test.given {
			apply(s, &c)
		}
		leaving, err := c.need(s.view())
		if test.says != "" {
			require.ErrorContains(t, err, test.says, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, test.moves, slices.Equal(leaving, []state.Slot{s.slot(0)}), name)
	}
}

func TestTheOldBricksHealerIsInTheWayOnlyWhileASurvivorIsBehind(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(0)
	s.replace(t, 0, rebuild.ByRepair)
	old, survivor := wire.Client{Host: "a", PID: 1, Healer: true}, wire.Client{Host: "b", PID: 2, Healer: true}
	mount := wire.Client{Host: "a", PID: 3}
	s.report(1, func(r *wire.BrickReport) { r.Findings.Outdated = []wire.Client{old, survivor, mount} })
	require.ErrorContains(t, s.step(s.present), "reach it: process 2 on b, process 3 on a. ")
	s.blame(1, "c")
	require.ErrorContains(t, s.step(s.present), "reach it: process 1 on a, process 2 on b, process 3 on a. ")
}

func TestAHealerThatWouldSpoilANewBrickIsInTheWayBeforeThatStarts(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(0)
	s.replace(t, 0, rebuild.ByRepair)
	require.Equal(t, state.Waiting, s.slot(0).Stage)
	// The new brick's peer has a graph of the volume if it holds a brick of another subvolume.
	healers := []wire.Client{{Host: health.PeerName(s.Snapshot, s.slot(0).PeerID), Healer: true}}
	s.report(1, func(r *wire.BrickReport) { r.Findings.Outdated = healers })
	require.ErrorContains(t, s.step(s.present), "reach it: process 0 on "+healers[0].Host+". ")
}

func TestAReplacementThatAGrowthOvertookIsPlannedAgain(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	seen := s.view()
	grown := seen.Volume
	grown.Capacity++
	s.Put(grown)
	_, err := seen.current(s.Change)
	require.ErrorIs(t, err, ErrConflict)
}

func TestABrickThatWasGivenUpGrowsOnlyInItsRecord(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	old, _ := s.Brick(s.slot(0).BrickRef)
	s.Delete(state.Device{ID: old.DeviceID, PeerID: old.PeerID})
	require.NoError(t, draft.Grow(s.Change, s.view().Volume, old.BrickRef, 2*old.Size))
	grown, _ := s.Brick(old.BrickRef)
	require.Equal(t, 2*old.Size, grown.Size)
	require.Equal(t, old.Claim, grown.Claim)
}

func TestARebuildWithNoSelfHealIsHeldAndSoTakesNoTurnFromOthers(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, rebuild.ByOperator)
	s.startNewBricks()
	require.NoError(t, s.step(s.present))
	v := s.view().Volume
	v.Options = map[string]string{"cluster/replicate.self-heal-daemon": "off"}
	s.Put(v)
	require.ErrorContains(t, s.step(s.present), "cluster.self-heal-daemon")
}

func TestTheRepairOfASmallBrickIsHeldUntilEveryDaemonCanMakeIt(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.Put(state.Pool{Format: state.FirstFormat})
	s.off(2)
	var held BlockedError
	require.ErrorAs(t, replacement{subvolView: s.view(), leaving: []state.Slot{s.slot(2)}}.write(s.Change, s.candidates), &held)
	require.EqualValues(t, api.ReasonRepairHeld, held.Code)
	require.Contains(t, held.Message, "needs format 2")
}
