// Package rename finds the directories whose rename has reached only some subvolumes of
// a volume, and gives each one name again.
package rename

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/splitdir"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// movePause lets a rename reach all subvolumes before they are compared.
	movePause = 300 * time.Millisecond
	// mostMoves bounds those that wait on one brick. A walk stands in for more.
	mostMoves = 20_000
	moveBatch = 1000
	// callTimeout bounds one call to a brick's peer, and mendTimeout the mend of one directory.
	callTimeout, mendTimeout = 30 * time.Second, 10 * time.Minute
	// walkInterval spaces the walks through a brick that cannot be watched.
	walkInterval = 10 * time.Minute
)

// Watch finds the directories whose rename has reached only some subvolumes.
// Each brick holds its own against those of the next subvolume.
type Watch struct {
	local  status.Local
	peers  Peers
	mender *Mender
	bricks *status.Controller
	// watch is nil if unwatched says why.
	watch     *splitdir.Watch
	unwatched error

	mu sync.Mutex
	// due has the running bricks of volumes with several subvolumes.
	due map[uuid.UUID]*renamesDue
}

// renamesDue is what is left to do for one brick.
type renamesDue struct {
	system splitdir.FileSystem
	walk   bool
	moves  map[splitdir.Rename]bool
	// split is set from when a directory is found to need a mend until none does.
	split bool

	// The rest belongs to the brick's job.
	suspects map[uuid.UUID][]wire.Name
	failures int
	logged   controller.LogOnce
}

// NewWatch returns a Watch that has yet to Run.
func NewWatch(local status.Local, peers Peers, mender *Mender) *Watch {
	w := &Watch{local: local, peers: peers, mender: mender, due: map[uuid.UUID]*renamesDue{}}
	w.bricks = local.NewController("renames", w.check, w.followVolumes)
	return w
}

// Run works until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	w.watch, w.unwatched = splitdir.NewWatch()
	if w.watch != nil {
		defer w.watch.Close()
		tasks.Go(func() {
			if err := w.watch.Run(w.moved, w.reviewAll); ctx.Err() == nil {
				w.local.Log.WithError(err).Warn("cannot watch the renames of directories any more")
			}
		})
	}
	// A check may hang on a disk, and the watch must not wait for it.
	tasks.Go(func() { w.bricks.Run(ctx) })
	<-ctx.Done()
}

// followVolumes reviews the bricks of a volume that starts, stops or gets subvolumes.
func (w *Watch) followVolumes(ctx context.Context, _ *status.Controller) {
	controller.Watch(ctx, w.local.Store, func(_ *store.Snapshot, events []store.Event) {
		for _, event := range events {
			old, _ := event.Old.(state.Volume)
			now, _ := event.New.(state.Volume)
			if !now.SameSubvols(old) || status.Serves(now) != status.Serves(old) {
				w.Review(slices.Concat(status.BricksOn(old, w.local.Self), status.BricksOn(now, w.local.Self))...)
			}
		}
	})
}

// Review has bricks walked, for the renames that were not watched.
func (w *Watch) Review(ids ...uuid.UUID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		if w.due[id] == nil {
			w.due[id] = &renamesDue{moves: map[splitdir.Rename]bool{}, suspects: map[uuid.UUID][]wire.Name{}}
		}
		w.due[id].walk = true
		w.bricks.Wake(id, controller.Background)
	}
}

func (w *Watch) reviewAll() { w.Review(w.local.Table.Recorded(uuid.Nil)...) }

// PeersReturned reviews the bricks that share a volume with one of the peers. Its daemon
// may have been alone in knowing of a rename.
func (w *Watch) PeersReturned(snap *store.Snapshot, peers map[uuid.UUID]bool) {
	for _, b := range snap.BricksOf(w.local.Self) {
		v, _ := snap.Volume(b.VolumeName)
		if len(v.Subvols) > 1 && slices.ContainsFunc(v.Slots(), func(s state.Slot) bool { return peers[s.PeerID] }) {
			w.Review(b.ID)
		}
	}
}

func (w *Watch) moved(system splitdir.FileSystem, move splitdir.Rename) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, due := range w.due {
		if due.system != system {
			continue
		}
		if len(due.moves) < mostMoves {
			due.moves[move] = true
		} else {
			due.walk = true
		}
		w.bricks.WakeAfter(id, controller.Background, movePause)
	}
}

// Unmended reports whether a brick has found a directory that still needs a mend.
func (w *Watch) Unmended(id uuid.UUID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.due[id] != nil && w.due[id].split
}

func (w *Watch) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// check is the job of one brick.
func (w *Watch) check(ctx context.Context, id uuid.UUID) time.Duration {
	var due *renamesDue
	var b state.Brick
	var v state.Volume
	next := -1
	// Under the mutex, so that no review is forgotten.
	w.locked(func() {
		snap := w.local.Store.Snapshot()
		b, _ = snap.Brick(w.local.Ref(id))
		var subvol state.Subvol
		v, subvol, _ = status.PlaceOf(snap, b)
		if len(v.Subvols) > 1 && status.Serves(v) && w.local.Table.Get(id).Online() {
			due, next = w.due[id], (1+slices.IndexFunc(v.Subvols, func(s state.Subvol) bool { return s.Name == subvol.Name }))%len(v.Subvols)
		} else {
			delete(w.due, id)
		}
	})
	if due == nil {
		return 0
	}
	unwatched := w.unwatched
	if w.watch != nil {
		var system splitdir.FileSystem
		system, unwatched = w.watch.Add(b.Path)
		w.locked(func() { due.system = system })
	}
	err := w.find(ctx, b, v.Subvols[next], due)
	for dir, names := range due.suspects {
		failure := w.mender.mend(ctx, v, dir, names, func() { w.locked(func() { due.split = true }) })
		if failure == nil {
			delete(due.suspects, dir)
		}
		// A brick that does not answer would fail all the rest too.
		err = cmp.Or(err, failure)
		if failure != nil && !errors.Is(failure, splitdir.ErrBusy) {
			break
		}
	}
	w.locked(func() {
		due.split, due.walk = due.split && len(due.suspects) > 0, due.walk || unwatched != nil && err == nil
	})
	log := w.local.LogFor(id, v.Name)
	switch {
	case err != nil:
		due.failures++
		if due.split && !errors.Is(err, splitdir.ErrBusy) && due.logged.IsNew(err) {
			log.WithError(err).Warn("a directory has several names after a rename that was cut short, and cannot be mended yet")
		}
		log.WithError(err).Debug("the subvolumes' directories are not known to have the same names yet")
		return controller.DefaultBackoff().After(due.failures)
	case unwatched != nil:
		if due.logged.IsNew(unwatched) {
			log.WithError(unwatched).Warnf("cannot watch the renames of directories; comparing them every %s instead", walkInterval)
		}
		due.failures = 0
		return walkInterval
	}
	due.failures, due.logged = 0, controller.LogOnce{}
	return 0
}

// find adds to the suspects. What it could not compare stays due.
func (w *Watch) find(ctx context.Context, b state.Brick, next state.Subvol, due *renamesDue) (err error) {
	var walk bool
	var moves []splitdir.Rename
	w.locked(func() {
		walk, moves = due.walk, slices.Collect(maps.Keys(due.moves))
		due.walk = false
		clear(due.moves)
	})
	defer w.locked(func() {
		if err != nil {
			due.walk = due.walk || walk
			for _, move := range moves {
				due.moves[move] = true
			}
		}
	})
	lookUp := func(names []wire.Name) error {
		others := slices.Concat(next.At(state.StageHealed), next.At(state.Filling))
		found, err := splitdir.Find(ctx, names, w.askAnyOf(state.Slot{BrickRef: b.BrickRef}), w.askAnyOf(others...))
		for dir, names := range found {
			due.suspects[dir] = compare.WithName(due.suspects[dir], names...)
		}
		return err
	}
	for batch := range slices.Chunk(moves, moveBatch) {
		names, err := splitdir.NamesOfRenames(b.Path, batch)
		if err == nil {
			err = lookUp(names)
		}
		if err != nil {
			return err
		}
	}
	if walk {
		return splitdir.EachDirectory(b.Path, lookUp)
	}
	return nil
}

// askAnyOf asks the first of some bricks that answers.
func (w *Watch) askAnyOf(slots ...state.Slot) func(context.Context, wire.NameQuery) (wire.NameAnswer, error) {
	return func(ctx context.Context, q wire.NameQuery) (a wire.NameAnswer, err error) {
		for _, slot := range slots {
			asking, cancel := context.WithTimeout(ctx, callTimeout)
			q.Brick = slot.BrickRef
			a, err = w.peers.Names(asking, q)
			cancel()
			if err == nil {
				break
			}
		}
		return a, err
	}
}
