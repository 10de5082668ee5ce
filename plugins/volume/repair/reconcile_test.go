package repair

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

// finder lists the candidates of a test, and knows of no failed device.
type finder func(*store.Snapshot) []placement.Candidate

func (finder) FailedDevices(context.Context) placement.FailedDevices { return nil }

func (f finder) List(snap *store.Snapshot, _ candidate.Outages) []placement.Candidate { return f(snap) }

// repairer puts the stage's records into a real etcd, and returns a Repairer for them.
func (s *stage) repairer(peers scripted) (*Repairer, *storetest.Etcd) {
	for _, device := range s.Devices() {
		device.Surveyed = 1 // The generation in which storetest founds a pool.
		s.Put(device)
	}
	etcd := storetest.Start(s.t, s.Records()...)
	log := logrus.New()
	log.SetOutput(io.Discard)
	return New(Config{Store: etcd.Store(uuid.New()), Peers: peers, Finder: finder(s.candidates), Log: log}), etcd
}

func storedSubvol(t *testing.T, r *Repairer) state.Subvol {
	snap, err := r.cfg.Store.Sync(t.Context())
	require.NoError(t, err)
	v, _ := snap.Volume("v")
	return v.Subvols[0]
}

func TestWhatBlocksAPausedMoveIsRecordedAndIsNoFailure(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, rebuild.ByOperator)
	s.pause(state.JobRebuild, s.view().Volume.ID)
	s.alter(func(sv *state.Subvol) { sv.Rebuild.Former[0].Stopped = true })
	s.off(1)
	r, _ := s.repairer(s.present)
	_, err := r.reconcileVolume(t.Context(), "v", repairPolicy{}, map[string]time.Time{}, time.Minute)
	require.NoError(t, err)
	require.EqualValues(t, api.ReasonRepairHeld, storedSubvol(t, r).Blocked.Code)
}

func TestOnlyForceReplacesABrickWhileItsVolumesRebuildIsPaused(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	v, old := s.view().Volume, s.slot(0)
	s.pause(state.JobRebuild, v.ID)
	r, _ := s.repairer(s.well)
	b, _ := s.Brick(old.BrickRef)
	req := ReplaceRequest{Bricks: []BrickChange{{From: draft.Directory{PeerID: b.PeerID, Path: b.Path}}}}
	require.ErrorContains(t, r.Replace(t.Context(), r.cfg.Store.Snapshot(), v, req), "job resume")
	require.Equal(t, old, storedSubvol(t, r).Slots[0])

	req.Force = true
	require.NoError(t, r.Replace(t.Context(), r.cfg.Store.Snapshot(), v, req))
	require.NotEqual(t, old.BrickRef, storedSubvol(t, r).Slots[0].BrickRef)
}

func TestAPauseThatLandsAsADrainsMoveIsCommittedHoldsThatMove(t *testing.T) {
	for _, whole := range []bool{true, false} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 3})
		peer, device, old := s.peers[0], s.DevicesOf(s.peers[0].ID)[0], s.slot(0)
		peer.Draining, device.Draining = whole, !whole
		s.Put(peer)
		s.Put(device)
		r, etcd := s.repairer(s.well)
		rival := etcd.Store(uuid.New())
		job := state.Job{ID: uuid.New(), Kind: state.JobDrain, Subject: map[bool]uuid.UUID{true: peer.ID, false: device.ID}[whole]}
		plans := 0
		r.cfg.Finder = finder(func(snap *store.Snapshot) []placement.Candidate {
			// The first plan is a trial, and the second is the commit's.
			if plans++; plans == 2 {
				job.Paused = true
				storetest.Put(t, rival, job)
			}
			return s.candidates(snap)
		})
		reconcile := func() state.BrickRef {
			_, err := r.reconcileVolume(t.Context(), "v", repairPolicy{}, map[string]time.Time{}, time.Minute)
			require.NoError(t, err)
			return storedSubvol(t, r).Slots[0].BrickRef
		}
		require.Equal(t, old.BrickRef, reconcile())
		require.True(t, job.Paused, storedSubvol(t, r).Blocked.Message)

		job.Paused = false
		storetest.Put(t, rival, job)
		require.NotEqual(t, old.BrickRef, reconcile())
	}
}
