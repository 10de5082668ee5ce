package jobs

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

type pool struct {
	snap *store.Snapshot
	now  time.Time
}

func newPool(records ...any) *pool {
	return &pool{snap: store.NewSnapshot(append(records, state.Pool{Format: state.JobFormat})...), now: time.Unix(1e9, 0)}
}

// commit returns the newest job.
func (p *pool) commit(plan func(*store.Change)) state.Job {
	tracker, c := job.Tracker{Rebuilds{}, Drains{}}, store.NewChange(p.snap)
	plan(c)
	p.now = p.now.Add(time.Second)
	tracker.Track(c, p.now)
	p.snap = c.Snapshot
	jobs := tracker.List(p.snap, p.now)
	return jobs[len(jobs)-1]
}

func (p *pool) put(record any) state.Job { return p.commit(func(c *store.Change) { c.Put(record) }) }
func (p *pool) delete(record any) state.Job {
	return p.commit(func(c *store.Change) { c.Delete(record) })
}

func slot(n byte, stage state.Stage) state.Slot {
	return state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{n}, PeerID: uuid.UUID{n}}, Stage: stage}
}

func volumeOf(slots ...state.Slot) state.Volume {
	return state.Volume{ID: uuid.UUID{9}, Name: "data", State: state.Started, Subvols: []state.Subvol{{Name: "set", Slots: slots}}}
}

func TestARebuildIsDoneOnlyIfItsNewBrickStays(t *testing.T) {
	survivor, old := slot(1, state.StageHealed), slot(2, state.StageHealed)
	p := newPool(volumeOf(survivor, old))
	begun := p.put(volumeOf(survivor, slot(3, state.Waiting)))
	require.True(t, begun.Open())

	postponed := volumeOf(survivor, old)
	postponed.Subvols[0].Moves = []state.Move{{From: old}}
	require.Equal(t, begun, p.put(postponed))
	require.Equal(t, begun, p.put(volumeOf(survivor, slot(4, state.Filling))))
	done := p.put(volumeOf(survivor, slot(4, state.StageHealed)))
	require.Equal(t, []any{begun.ID, false, false, 1}, []any{done.ID, done.Open(), done.Outcome.Failed, done.Done})

	p.put(volumeOf(survivor, slot(5, state.Waiting)))
	require.True(t, p.put(volumeOf(survivor, slot(4, state.StageHealed))).Outcome.Failed)
}

func TestARebuildCountsBytesOnlyWhereFileSystemsCanBeCompared(t *testing.T) {
	answers := transaction.Answers{}
	for n, used := range map[byte]uint64{1: 90, 2: 100, 3: 40, 4: 500} {
		id := uuid.UUID{n}
		answers[id] = transaction.Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{id: {Usage: wire.Usage{Used: used}}}}}
	}
	measure := func(fresh state.Slot, records ...any) job.Measure {
		return copied(store.NewSnapshot(records...), volumeOf(slot(1, state.StageHealed), slot(2, state.StageHealed), fresh), answers)
	}
	require.Equal(t, job.Measure{Done: 40, Total: 100, Unit: "bytes"}, measure(slot(3, state.Filling)))
	require.EqualValues(t, 100, measure(slot(4, state.Filling)).Done)
	require.Zero(t, measure(slot(3, state.Waiting)).Done)

	arbiter := slot(3, state.Filling)
	arbiter.Arbiter = true
	require.Zero(t, measure(arbiter))
	require.Zero(t, measure(slot(3, state.Filling), state.Brick{BrickRef: arbiter.BrickRef, Explicit: true}))
}

func TestADrainEndsWithItsLastBrickAndFailsIfItIsCancelled(t *testing.T) {
	peer := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: "c"}}
	device := state.Device{ID: uuid.New(), PeerID: peer.ID, Path: "/dev/vdb"}
	first := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, DeviceID: device.ID}
	second := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, DeviceID: device.ID}
	p := newPool(peer, device, first, second)

	device.Draining = true
	require.Equal(t, 2, p.put(device).Total)
	device.Draining = false
	require.Equal(t, job.Failure("/dev/vdb: the drain was cancelled"), p.put(device).Outcome)

	peer.Draining = true
	require.Equal(t, "c", p.put(peer).Target)
	require.Equal(t, 1, p.delete(first).Done)
	require.Equal(t, state.JobOutcome{Message: "no brick is left"}, p.delete(second).Outcome)

	device.Draining = true
	require.Equal(t, state.JobOutcome{Message: "/dev/vdb: no brick is left"}, p.put(device).Outcome, "an empty device is drained at once")
	p.delete(peer)
	require.Len(t, p.snap.Jobs(), 3)

	peer.Leaving = true
	require.True(t, newPool(peer, first).delete(first).Outcome.Failed, "a brick that is given up has not moved")
}
