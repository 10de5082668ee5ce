package repair

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	mib = storage.MiB
	gib = 1024 * mib
)

// shapeOf is the one subvolume that a create with these counts would make.
func shapeOf(req api.VolumeCreateRequest, size uint64) placement.Shape {
	s := placement.Shape{Kind: state.Distribute, Subvols: 1, Width: 1, BrickSize: size}
	switch {
	case req.Disperse > 0:
		s.Kind, s.Width, s.Redundancy = state.Disperse, req.Disperse, 1
		s.BrickSize = storage.Units(size, uint64(req.Disperse-1))
	case req.Replica > 1:
		s.Kind, s.Width = state.Replicate, req.Replica+req.Arbiter
	}
	if req.Arbiter > 0 {
		s.ArbiterSize = placement.ArbiterSizeFor(size, 0)
	}
	return s
}

// stage is a started volume of one subvolume on the first of six peers.
type stage struct {
	*store.Change
	peers   []state.Peer
	answers transaction.Answers
}

func newStage(t *testing.T, req api.VolumeCreateRequest) *stage {
	const size = 1 << 30
	s := &stage{Change: store.NewChange(store.NewSnapshot(state.Pool{Format: state.Format})), answers: transaction.Answers{}}
	form := shapeOf(req, size/4)
	v := state.Volume{ID: uuid.New(), Name: "v", State: state.Started, Subvols: []state.Subvol{form.Subvol()}}
	for i := range 6 {
		peer := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: string(rune('a' + i))}}
		device := state.Device{ID: uuid.New(), PeerID: peer.ID, Path: "/device", Provisioner: state.Loop, Total: size}
		s.Put(peer)
		s.Put(device)
		s.peers = append(s.peers, peer)
		s.answers[peer.ID] = transaction.Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{}, Faults: map[uuid.UUID]wire.Fault{}}}
		if i < form.Width {
			b := draft.OnDevice(v, peer, device, form.SizeOf(i), 100)
			b.Provisioned = true
			require.NoError(t, transaction.AddBrick(s.Change, b))
			v.Subvols[0].Slots[i].Name, v.Subvols[0].Slots[i].BrickRef = peer.Name, b.BrickRef
			s.answers[peer.ID].Bricks[b.ID] = wire.BrickReport{Provisioned: true, Online: true, Findings: wire.Findings{Done: true}}
		}
	}
	s.Put(v)
	return s
}

func (s *stage) view() subvolView {
	v, _ := s.Volume("v")
	return subvolView{snap: store.NewChange(s.Snapshot).Snapshot, v: v, answers: s.answers}
}

func (s *stage) slot(i int) state.Slot { return s.view().subvol().Slots[i] }

func (s *stage) off(slots ...int) {
	for _, i := range slots {
		s.answers[s.slot(i).PeerID] = transaction.Answer{Err: transaction.ErrOffline}
	}
}

func (s *stage) report(i int, change func(*wire.BrickReport)) {
	bricks := s.answers[s.slot(i).PeerID].Bricks
	report := bricks[s.slot(i).ID]
	change(&report)
	bricks[s.slot(i).ID] = report
}

func (s *stage) blame(i int, slot string) {
	s.report(i, func(r *wire.BrickReport) { r.Blames, r.HealBacklog = append(r.Blames, slot), 1 })
}

func (s *stage) fail(i int, kind wire.FaultKind, span time.Duration) {
	s.answers[s.slot(i).PeerID].Faults[s.slot(i).ID] = wire.Fault{Kind: kind, For: span}
}

func (s *stage) undo(i int) {
	b, _ := s.Brick(s.slot(i).BrickRef)
	b.Provisioned = false
	s.Put(b)
}

func (s *stage) replace(t *testing.T, i int, by Requester) {
	seen := s.view()
	require.NoError(t, replacement{subvolView: seen, leaving: seen.withAbsent([]state.Slot{s.slot(i)}), by: by}.write(s.Change, s.candidates))
}

func (s *stage) candidates(snap *store.Snapshot) (candidates []placement.Candidate) {
	for _, peer := range s.peers {
		candidates = append(candidates, placement.Candidate{Peer: peer, Online: s.answers[peer.ID].Err == nil, Devices: snap.DevicesOf(peer.ID)})
	}
	return candidates
}

func (s *stage) fate(ref state.BrickRef) string {
	if _, ok := s.Brick(ref); ok {
		return "kept"
	} else if _, ok := s.Removal(ref); ok {
		return "removed"
	}
	return "disowned"
}

func TestAReplacementRisksOnlyWhatItsRequesterAllows(t *testing.T) {
	replica, arbiter := api.VolumeCreateRequest{Replica: 3}, api.VolumeCreateRequest{Replica: 2, Arbiter: 1}
	pair := api.VolumeCreateRequest{Replica: 2}
	const never = ByForce + 1
	for name, test := range map[string]struct {
		shape api.VolumeCreateRequest
		given func(*stage)
		least Requester
	}{
		"survivors blame only the source":   {replica, func(s *stage) { s.off(0); s.blame(1, "a") }, ByRepair},
		"one survivor is whole":             {replica, func(s *stage) { s.off(0); s.blame(1, "c") }, ByRepair},
		"survivors blame each other":        {replica, func(s *stage) { s.off(0); s.blame(1, "c"); s.blame(2, "b") }, ByForce},
		"the source blames both survivors":  {replica, func(s *stage) { s.blame(0, "b"); s.blame(0, "c") }, ByForce},
		"the absent were a quorum":          {replica, func(s *stage) { s.off(0, 1) }, ByOperator},
		"one of the absent was never made":  {replica, func(s *stage) { s.off(0, 1); s.undo(1) }, ByRepair},
		"a working source beside an absent": {replica, func(s *stage) { s.off(1) }, ByForce},
		"a survivor cannot be read": {
			replica, func(s *stage) { s.off(0); s.report(1, func(r *wire.BrickReport) { r.Findings.Done = false }) }, ByForce,
		},
		"a survivor's backlog is unread": {
			replica, func(s *stage) { s.off(0); s.report(1, func(r *wire.BrickReport) { r.BacklogUnread = true }) }, ByForce,
		},
		"a survivor has yet to grow": {replica, func(s *stage) {
			s.off(0)
			s.blame(1, "a")
			s.report(1, func(r *wire.BrickReport) { r.Error = "no room" })
		}, ByRepair},
		"one of two replicas is away":       {pair, func(s *stage) { s.off(0) }, ByOperator},
		"one of two replicas is lost":       {pair, func(s *stage) { s.fail(0, wire.StorageGone, 0) }, ByRepair},
		"another brick is being rebuilt":    {replica, func(s *stage) { s.replace(t, 1, ByOperator) }, ByForce},
		"the arbiter blames the data brick": {arbiter, func(s *stage) { s.off(0); s.blame(2, "b") }, ByForce},
		"only the arbiter answers":          {arbiter, func(s *stage) { s.off(0, 1) }, never},
		"only the arbiter has its storage": {
			arbiter, func(s *stage) { s.fail(0, wire.StorageGone, 0); s.fail(1, wire.StorageGone, 0) }, ByForce,
		},
		"fragments were not found complete": {api.VolumeCreateRequest{Disperse: 3}, func(s *stage) { s.off(0) }, ByForce},
		"too few fragments answer":          {api.VolumeCreateRequest{Disperse: 3}, func(s *stage) { s.off(0, 1) }, never},
		"a plain brick that works":          {api.VolumeCreateRequest{}, func(*stage) {}, never},
		"a plain brick that is away":        {api.VolumeCreateRequest{}, func(s *stage) { s.off(0) }, never},
		"a plain brick that is lost":        {api.VolumeCreateRequest{}, func(s *stage) { s.fail(0, wire.StorageGone, 0) }, ByForce},
	} {
		s := newStage(t, test.shape)
		test.given(s)
		seen := s.view()
		for by := range never {
			err := seen.permit(seen.withAbsent([]state.Slot{s.slot(0)}), by)
			require.Equal(t, by >= test.least, err == nil, "%s, requester %d: %v", name, by, err)
		}
	}
}

func TestAReplacementOfAReplacementKeepsTheFirstBrickUntilTheEnd(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	first := s.slot(0)
	s.off(0)
	s.replace(t, 0, ByRepair)
	second, rebuild := s.slot(0), s.view().subvol().Rebuild
	require.Equal(t, []any{first.Name, state.Waiting, false}, []any{second.Name, second.Stage, rebuild.Contained()})

	s.off(0)
	s.replace(t, 0, ByRepair)
	require.Equal(t, []string{"kept", "removed"}, []string{s.fate(first.BrickRef), s.fate(second.BrickRef)})
	require.NotEqual(t, rebuild.ID, s.view().subvol().Rebuild.ID)

	deleted := &stage{Change: store.NewChange(s.Snapshot)}
	transaction.DropVolume(deleted.Change, s.view().v)
	for _, d := range deleted.Devices() {
		require.Zero(t, d.Claimed)
	}

	sv := s.view().subvol()
	restage(&sv, state.Waiting, state.Filling)
	finishRebuild(s.Change, &sv)
	require.Equal(t, "removed", s.fate(first.BrickRef))
	require.Len(t, sv.At(state.StageHealed), 3)
	require.Zero(t, sv.Rebuild)
}

func TestAHalfFilledBrickIsKeptIfFilesMayNeedItsFragments(t *testing.T) {
	for want, req := range map[string]api.VolumeCreateRequest{"removed": {Replica: 3}, "kept": {Disperse: 3}} {
		s := newStage(t, req)
		s.replace(t, 0, ByOperator)
		v := s.view().v.WithSlot(s.slot(0).Name, func(slot *state.Slot) { slot.Stage = state.Filling })
		s.Put(v)
		filling := s.slot(0)
		b, _ := s.Brick(filling.BrickRef)
		b.Provisioned = true
		s.Put(b)
		s.replace(t, 0, ByOperator)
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
		s.replace(t, 2, ByOperator)
		require.Equal(t, want, s.fate(old.BrickRef))
		require.Equal(t, generation == 0, s.view().subvol().Rebuild.Contained())
		require.Equal(t, state.Waiting, s.slot(2).Stage)
	}
}

func TestBeginningASubvolumeAgainDestroysNothingThatIsLeft(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.view().subvol().Slots
	s.fail(0, wire.StorageGone, 0)
	s.fail(1, wire.DeviceMissing, 0)
	s.replace(t, 0, ByForce)
	require.Equal(t, []string{"removed", "disowned", "disowned"},
		[]string{s.fate(old[0].BrickRef), s.fate(old[1].BrickRef), s.fate(old[2].BrickRef)})
	require.Len(t, s.view().subvol().At(state.StageHealed), 3)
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

func TestRepairReconcilesNoVolumeWhileAllIsWell(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	r := &scheduler{flagged: map[string]bool{}, items: map[string]*workItem{}}
	c := repairPolicy{graces: Graces{Deferred: time.Minute, Lost: time.Hour}, away: map[uuid.UUID]time.Duration{s.peers[0].ID: time.Minute}}
	require.False(t, r.handleEvents(s.Snapshot, []store.Event{{New: s.view().v}}))
	require.Empty(t, r.due(s.Snapshot, c, maxWorkers))

	device := s.DevicesOf(s.peers[1].ID)[0]
	s.Delete(device)
	require.True(t, r.handleEvents(s.Snapshot, []store.Event{{Old: device}}))
	require.Equal(t, []string{"v"}, r.due(s.Snapshot, c, maxWorkers))
}

func TestTheOldBricksHealerIsInTheWayOnlyWhileASurvivorIsBehind(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(0)
	s.replace(t, 0, ByRepair)
	old, survivor, mount := wire.Client{Host: "a", Healer: true}, wire.Client{Host: "b", Healer: true}, wire.Client{Host: "a"}
	s.report(1, func(r *wire.BrickReport) { r.Findings.Outdated = []wire.Client{old, survivor, mount} })
	require.Equal(t, []wire.Client{survivor, mount}, s.view().inTheWay())
	s.blame(1, "c")
	require.Equal(t, []wire.Client{old, survivor, mount}, s.view().inTheWay())
}

func TestAHealerThatWouldSpoilANewBrickIsInTheWayBeforeThatStarts(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(0)
	s.replace(t, 0, ByRepair)
	require.Equal(t, state.Waiting, s.slot(0).Stage)
	// The new brick's peer has a graph of the volume if it holds a brick of another subvolume.
	healers := []wire.Client{{Host: health.PeerName(s.Snapshot, s.slot(0).PeerID), Healer: true}}
	s.report(1, func(r *wire.BrickReport) { r.Findings.Outdated = healers })
	require.Equal(t, healers, s.view().inTheWay())
}

func TestAFileIsDisputedUnlessEnoughFragmentsShareAVersion(t *testing.T) {
	agreed, differs, unlisted := uuid.New(), uuid.New(), uuid.New()
	require.ElementsMatch(t, []uuid.UUID{differs, unlisted},
		disputed([]map[uuid.UUID]string{{agreed: "1", differs: "2", unlisted: "1"}, {agreed: "1", differs: ""}}, 2))
}

func TestFragmentsThatLostBytesDoNotAgreeWithEachOther(t *testing.T) {
	file := uuid.New()
	survivors := []map[uuid.UUID]string{{file: wire.ShortFragment}, {file: wire.ShortFragment}}
	require.Equal(t, []uuid.UUID{file}, disputed(survivors, 2))
}

func TestAReplacementThatAGrowthOvertookIsPlannedAgain(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	seen := s.view()
	grown := seen.v
	grown.Capacity++
	s.Put(grown)
	_, err := seen.current(s.Change)
	require.ErrorIs(t, err, ErrConflict)
}

func TestABrickThatWasGivenUpGrowsOnlyInItsRecord(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	old, _ := s.Brick(s.slot(0).BrickRef)
	s.Delete(state.Device{ID: old.DeviceID, PeerID: old.PeerID})
	require.NoError(t, draft.Grow(s.Change, s.view().v, old.BrickRef, 2*old.Size))
	grown, _ := s.Brick(old.BrickRef)
	require.Equal(t, 2*old.Size, grown.Size)
	require.Equal(t, old.Claim, grown.Claim)
}

func TestARebuildWithNoSelfHealIsHeldAndSoTakesNoTurnFromOthers(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, ByOperator)
	seen := s.view()
	require.NoError(t, seen.missing())
	seen.v.Options = map[string]string{"cluster/replicate.self-heal-daemon": "off"}
	require.ErrorContains(t, seen.missing(), "cluster.self-heal-daemon")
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
