// Package scrub has all the comparisons between the bricks of a subvolume, and the mends
// that follow from them. They find what GlusterFS's own heals miss, or would make worse.
package scrub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Config is what a Scrubber needs.
type Config struct {
	Local     status.Local
	Peers     Peers
	Heals     Heals
	Disks     *disk.Reader
	Shortages space.ShortageNotes
	// Booted is when the host did.
	Booted time.Time
}

// Scrubber says which comparison is due when. Its exported parts answer the other peers.
type Scrubber struct {
	Replicas  *Replicas
	Fragments *Fragments
	Names     *Names
	Renames   *Renames

	env         env
	writes      *partialWrites
	full        *fullBricks
	indices     *indexWatch
	connections *connections
	// rechecks has the bricks whose files are all to blame a new one, and relists
	// those whose backlogs are to get every file that does.
	rechecks, relists *rebuildWalks
	heldHeals         rate.Sometimes
}

// New returns a Scrubber that holds a watch until Run returns.
func New(cfg Config) (*Scrubber, error) {
	e := env{local: cfg.Local, peers: cfg.Peers, heals: cfg.Heals, began: time.Now()}
	s := &Scrubber{
		Replicas:  &Replicas{env: e},
		Fragments: &Fragments{local: e.local, shortages: cfg.Shortages, booted: cfg.Booted, mending: semaphore.NewWeighted(1)},
		Names:     newNames(e, cfg.Disks),
		Renames:   &Renames{env: e, behindUntil: status.NewNotes[time.Time](e.local.Table)},
		env:       e,
		writes:    newPartialWrites(e),
		rechecks:  newRebuildWalks(e.local, "rebuild-recheck", "mark its files for a second heal", e.blameAll),
		relists:   newRebuildWalks(e.local, "rebuild-relist", "look for files that its backlog lacks", e.relist),
		heldHeals: rate.Sometimes{Interval: time.Minute},
	}
	s.full = newFullBricks(e, s.writes, cfg.Shortages)
	s.connections = newConnections(e.local, s.checkRunning, e.local.Store.Quorate)
	var err error
	if s.indices, err = newIndexWatch(e, s.Replicas, s.full); err != nil {
		return nil, err
	}
	return s, nil
}

// Run works until ctx ends.
func (s *Scrubber) Run(ctx context.Context) {
	// A walk may hang on a disk, and the watch must not wait for it.
	context.AfterFunc(ctx, s.indices.close)
	defer s.indices.close()
	var loops sync.WaitGroup
	defer loops.Wait()
	for _, c := range []*status.Controller{
		s.connections.checks, s.writes.lengths, s.full.bricks, s.Names.due, s.Names.listings, s.rechecks.bricks, s.relists.bricks,
	} {
		loops.Go(func() { c.Run(ctx) })
	}
	s.indices.run(ctx)
}

// BeforeStart mends what a heal would make worse once the brick runs. It fails if the brick must be held back.
func (s *Scrubber) BeforeStart(ctx context.Context, b state.Brick) error {
	var blames errgroup.Group
	blames.Go(func() error { return s.Replicas.awaitBlames(ctx, b) })
	s.Replicas.checkEntriesBeforeStart(ctx, b)
	if err := blames.Wait(); err != nil {
		return err
	}
	s.Replicas.parkStaleNames(ctx, b.ID, true)
	s.Renames.beforeConnection(ctx, b.ID)
	return nil
}

// checkRunning does for a running brick what BeforeStart does.
func (s *Scrubber) checkRunning(ctx context.Context, id uuid.UUID) merges {
	b, _, _, _ := s.env.local.Find(id)
	var blames sync.WaitGroup
	defer blames.Wait()
	// A brick that runs cannot be held back from the clients that have it.
	blames.Go(func() { _ = s.Replicas.awaitBlames(ctx, b) })
	s.Renames.beforeConnection(ctx, id)
	return s.Replicas.parkStaleNames(ctx, id, false)
}

// BeforeConnection returns once a mount, or else a self-heal daemon, may connect to a brick.
// It fails with rpc.ErrNotFound if the process is to ask again.
func (s *Scrubber) BeforeConnection(ctx context.Context, id uuid.UUID, healer bool) error {
	err := s.connections.await(ctx, id, healer)
	if !errors.Is(err, errMergesUnchecked) {
		return err
	}
	s.heldHeals.Do(func() { s.env.local.Log.WithField("brick", id).Warn(err) })
	return rpc.ErrNotFound // It asks again in 3 s.
}

// BrickStarted queues what a brick needs after a start.
func (s *Scrubber) BrickStarted(b state.Brick) {
	s.indices.review(b.ID)
	v, subvol, _ := status.PlaceOf(s.env.local.Store.Snapshot(), b)
	if err := requireEntryCheck(b, subvol); err != nil {
		s.env.local.Log.WithField("brick", b.ID).WithError(err).Warn("cannot note that the rebuild must wait for a comparison of names")
	}
	s.env.heals.HealNow(b.ID)
	s.writes.lengths.Wake(b.ID, controller.Background)
	// A peer may have rebooted while the volume was stopped, and a disperse brick
	// may have ended in the middle of a change.
	if v.StateChanges > 1 || subvol.Kind == state.Disperse {
		s.Names.compareAnew(b.ID)
	}
}

// BrickAdopted is for a brick that an earlier daemon started.
func (s *Scrubber) BrickAdopted(id uuid.UUID) {
	s.indices.review(id)
	// The last daemon may have ended in the middle of that.
	s.writes.lengths.Wake(id, controller.Background)
}

// BrickStopped ends the watch on a brick's index.
func (s *Scrubber) BrickStopped(id uuid.UUID) { s.indices.review(id) }

// PeersReturned has the bricks healed and compared that share a subvolume with one of the peers.
func (s *Scrubber) PeersReturned(snap *store.Snapshot, peers map[uuid.UUID]bool) {
	for _, b := range snap.BricksOf(s.env.local.Self) {
		_, subvol, _ := status.PlaceOf(snap, b)
		if slices.ContainsFunc(subvol.Slots, func(slot state.Slot) bool { return peers[slot.PeerID] }) {
			s.env.heals.HealNow(b.ID)
			s.Names.compareAnew(b.ID)
		}
	}
}

// NamesChanged has a brick's names compared, with no pause for earlier failures.
func (s *Scrubber) NamesChanged(id uuid.UUID) { s.Names.compareAnew(id) }

// Recheck has all of a brick's files blame the filling bricks, once for each request. It reports whether that is done.
func (s *Scrubber) Recheck(brick, request uuid.UUID) (done bool, _ error) {
	return s.rechecks.request(brick, request)
}

// Relist is like Recheck, and puts the files that blame the filling bricks into the backlog.
func (s *Scrubber) Relist(brick, request uuid.UUID) (done bool, _ error) {
	return s.relists.request(brick, request)
}

// Behind reports whether a brick may need a heal that no backlog shows.
func (s *Scrubber) Behind(id uuid.UUID, now time.Time) bool {
	return s.full.suspected.Get(id).due || now.Before(s.Renames.behindUntil.Get(id))
}

// Uncompared says why the comparisons of a brick's names are in vain, or returns "".
func (s *Scrubber) Uncompared(id uuid.UUID) string { return s.Names.uncompared(id) }
