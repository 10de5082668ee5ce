package repair

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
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
	t       *testing.T
	// emptySince is what the leader remembers between steps.
	emptySince time.Time
}

func newStage(t *testing.T, req api.VolumeCreateRequest) *stage {
	const size = 1 << 30
	s := &stage{t: t, Change: store.NewChange(store.NewSnapshot(state.Pool{Format: state.Format})), answers: transaction.Answers{}}
	form := shapeOf(req, size/4)
	v := state.Volume{ID: uuid.New(), Name: "v", State: state.Started, Subvols: []state.Subvol{form.Subvol()}}
	for i := range 6 {
		peer := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: string(rune('a' + i))}}
		device := state.Device{ID: uuid.New(), PeerID: peer.ID, Path: "/device", Provisioner: state.Loop, Total: size}
		s.Put(peer)
		s.Put(device)
		s.peers = append(s.peers, peer)
		report := wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{}, Faults: map[uuid.UUID]wire.Fault{}}
		s.answers[peer.ID] = transaction.Answer{Report: report}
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
	return newView(store.NewChange(s.Snapshot).Snapshot, v, v.Subvols[0]).with(s.answers)
}

func (s *stage) slot(i int) state.Slot { return s.view().Slots[i] }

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

func (s *stage) replace(t *testing.T, i int, by rebuild.Requester) {
	seen := s.view()
	planned := replacement{subvolView: seen, leaving: seen.WithAbsent([]state.Slot{s.slot(i)}), by: by}
	require.NoError(t, planned.write(s.Change, s.candidates))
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

func (s *stage) alter(change func(*state.Subvol)) {
	require.NoError(s.t, s.view().apply(s.Change, func(sv *state.Subvol, _ rebuild.Txn) { change(sv) }))
}

// scripted is the peers of a test.
type scripted func(peer uuid.UUID, q wire.Query) transaction.Answer

func (scripted) Online(uuid.UUID) bool { return true }

func (f scripted) Ask(_ context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	answer := f(peer, q)
	return answer.Report, answer.Err
}

// present answers as the test has arranged.
func (s *stage) present(peer uuid.UUID, _ wire.Query) transaction.Answer { return s.answers[peer] }

// well answers as if nothing stood in the way of the rebuild.
func (s *stage) well(peer uuid.UUID, _ wire.Query) transaction.Answer {
	report := wire.Report{Boot: s.answers[peer].Boot, Bricks: map[uuid.UUID]wire.BrickReport{}}
	for _, b := range s.BricksOf(peer) {
		found := wire.Findings{Done: true, Marked: true, Relisted: true}
		report.Bricks[b.ID] = wire.BrickReport{Provisioned: true, Online: true, Usage: wire.Usage{Capacity: 1}, Findings: found}
	}
	return transaction.Answer{Report: report}
}

// step takes one step of the rebuild, and returns what blocks it.
func (s *stage) step(peers scripted) error {
	seen := s.view()
	action := nextStep(s.t.Context(), peers, seen, s.emptySince)
	s.emptySince = action.EmptySince
	if action.Verb == rebuild.Commit {
		require.NoError(s.t, seen.apply(s.Change, action.Change))
	}
	return action.Blocked
}

func (s *stage) stepUntil(peers scripted, done func(subvolView) bool) {
	for steps := 0; !done(s.view()); steps++ {
		require.NoError(s.t, s.step(peers))
		require.Less(s.t, steps, 5)
	}
}

// startNewBricks has the rebuild let the waiting bricks in. Only its last
// question, which is for blame alone, gets the present answers.
func (s *stage) startNewBricks() {
	waiting := s.view().At(state.Waiting)
	s.stepUntil(func(peer uuid.UUID, q wire.Query) transaction.Answer {
		if q.Blame && !q.Usage && !q.Probe.Clients {
			return s.present(peer, q)
		}
		return s.well(peer, q)
	}, func(seen subvolView) bool { return len(seen.At(state.Waiting)) == 0 })
	for _, slot := range waiting {
		b, _ := s.Brick(slot.BrickRef)
		b.Provisioned = true
		s.Put(b)
		s.answers[slot.PeerID].Bricks[slot.ID] = wire.BrickReport{Provisioned: true, Online: true, Findings: wire.Findings{Done: true}}
	}
}

// takeBack has the rebuild examine the survivors again, and find them gone.
func (s *stage) takeBack() {
	survivors := transaction.Owners(state.Volume{Subvols: []state.Subvol{{Slots: s.view().At(state.StageHealed)}}})
	s.stepUntil(func(peer uuid.UUID, q wire.Query) transaction.Answer {
		if slices.Contains(survivors, peer) {
			return transaction.Answer{Err: transaction.ErrOffline}
		}
		return s.well(peer, q)
	}, func(seen subvolView) bool { return len(seen.Tentative()) == 0 })
}

// finishHeal takes a step after a heal that ended long ago, and returns the order
// for a second heal if there is one.
func (s *stage) finishHeal() uuid.UUID {
	var order atomic.Value
	order.Store(uuid.Nil)
	s.emptySince = time.Now().Add(-time.Minute)
	require.NoError(s.t, s.step(func(peer uuid.UUID, q wire.Query) transaction.Answer {
		order.Store(q.Probe.Recheck)
		return s.well(peer, q)
	}))
	return order.Load().(uuid.UUID)
}

func (s *stage) pause(kind state.JobKind, subject uuid.UUID) state.Job {
	job := state.Job{ID: uuid.New(), Kind: kind, Subject: subject, Target: "v", Paused: true}
	s.Put(job)
	return job
}
