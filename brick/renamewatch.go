package brick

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
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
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
)

// renameWatch finds the directories whose rename has reached only some subvolumes.
// Each brick holds its own against those of the next subvolume.
type renameWatch struct {
	m      *Manager
	bricks *status.Controller
	// watch is nil if unwatched says why.
	watch     *heal.MoveWatch
	unwatched error

	mu sync.Mutex
	// due has the running bricks of volumes with several subvolumes.
	due map[uuid.UUID]*renamesDue
}

// renamesDue is what is left to do for one brick.
type renamesDue struct {
	system heal.FileSystem
	walk   bool
	moves  map[heal.Move]bool
	// split is set from when a directory is found to need a mend until none does.
	split bool

	// The rest belongs to the brick's job.
	suspects map[uuid.UUID][]wire.Name
	failures int
	logged   string
}

func newRenameWatch(m *Manager) *renameWatch {
	r := &renameWatch{m: m, due: map[uuid.UUID]*renamesDue{}}
	r.bricks = m.local.NewController("renames", r.check)
	return r
}

func (r *renameWatch) run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if r.watch, r.unwatched = heal.WatchMoves(); r.watch != nil {
		defer r.watch.Close()
		tasks.Go(func() {
			if err := r.watch.Run(r.moved, r.reviewAll); ctx.Err() == nil {
				r.m.local.Log.WithError(err).Warn("cannot watch the renames of directories any more")
			}
		})
	}
	tasks.Go(func() { r.bricks.Run(ctx) })
	sub := r.m.local.Store.Subscribe()
	defer sub.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-sub.Ready():
		}
		_, events := sub.Take()
		for _, event := range events {
			old, _ := event.Old.(state.Volume)
			if now, _ := event.New.(state.Volume); len(now.Subvols) != len(old.Subvols) || status.Serves(now) != status.Serves(old) {
				r.review(slices.Concat(status.BricksOn(old, r.m.local.Self), status.BricksOn(now, r.m.local.Self))...)
			}
		}
	}
}

// review has bricks walked, for the renames that were not watched.
func (r *renameWatch) review(ids ...uuid.UUID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if r.due[id] == nil {
			r.due[id] = &renamesDue{moves: map[heal.Move]bool{}, suspects: map[uuid.UUID][]wire.Name{}}
		}
		r.due[id].walk = true
		r.bricks.Wake(id, controller.Background)
	}
}

func (r *renameWatch) reviewAll() { r.review(r.m.local.Table.Recorded(uuid.Nil)...) }

// returned reviews the bricks that share a volume with one of the peers. Its daemon
// may have been alone in knowing of a rename.
func (r *renameWatch) returned(snap *store.Snapshot, peers map[uuid.UUID]bool) {
	for _, b := range snap.BricksOf(r.m.local.Self) {
		if v, _ := snap.Volume(b.VolumeName); len(v.Subvols) > 1 && slices.ContainsFunc(v.Slots(), func(s state.Slot) bool { return peers[s.PeerID] }) {
			r.review(b.ID)
		}
	}
}

func (r *renameWatch) moved(system heal.FileSystem, move heal.Move) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, due := range r.due {
		if due.system != system {
			continue
		}
		if len(due.moves) < mostMoves {
			due.moves[move] = true
		} else {
			due.walk = true
		}
		r.bricks.WakeAfter(id, controller.Background, movePause)
	}
}

// unmended reports whether a brick has found a directory that still needs a mend.
func (r *renameWatch) unmended(id uuid.UUID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.due[id] != nil && r.due[id].split
}

func (r *renameWatch) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// check is the job of one brick.
func (r *renameWatch) check(ctx context.Context, id uuid.UUID) (retry time.Duration) {
	var due *renamesDue
	var b state.Brick
	var v state.Volume
	next := -1
	// Under the mutex, so that no review is forgotten.
	r.locked(func() {
		snap := r.m.local.Store.Snapshot()
		b, _ = snap.Brick(r.m.local.Ref(id))
		var subvol state.Subvol
		if v, subvol, _ = status.PlaceOf(snap, b); len(v.Subvols) > 1 && status.Serves(v) && r.m.local.Table.Get(id).Online() {
			due, next = r.due[id], (1+slices.IndexFunc(v.Subvols, func(s state.Subvol) bool { return s.Name == subvol.Name }))%len(v.Subvols)
		} else {
			delete(r.due, id)
		}
	})
	if due == nil {
		return 0
	}
	unwatched := r.unwatched
	if r.watch != nil {
		var system heal.FileSystem
		system, unwatched = r.watch.Add(b.Path)
		r.locked(func() { due.system = system })
	}
	err := r.find(ctx, b, v.Subvols[next], due)
	for dir, names := range due.suspects {
		failure := r.m.mendRename(ctx, v, dir, names, func() { r.locked(func() { due.split = true }) })
		if failure == nil {
			delete(due.suspects, dir)
		}
		// A brick that does not answer would fail all the rest too.
		if err = cmp.Or(err, failure); failure != nil && !errors.Is(failure, heal.ErrUnsettled) {
			break
		}
	}
	r.locked(func() {
		due.split, due.walk = due.split && len(due.suspects) > 0, due.walk || unwatched != nil && err == nil
	})
	log := r.m.local.LogFor(id, v.Name)
	switch {
	case err != nil:
		if due.failures++; due.split && !errors.Is(err, heal.ErrUnsettled) && err.Error() != due.logged {
			due.logged = err.Error()
			log.WithError(err).Warn("a directory has several names after a rename that was cut short, and cannot be mended yet")
		}
		log.WithError(err).Debug("the subvolumes' directories are not known to have the same names yet")
		return controller.DefaultBackoff().After(due.failures)
	case unwatched != nil:
		if unwatched.Error() != due.logged {
			log.WithError(unwatched).Warnf("cannot watch the renames of directories; comparing them every %s instead", walkRetry)
		}
		due.failures, due.logged = 0, unwatched.Error()
		return walkRetry
	}
	due.failures, due.logged = 0, ""
	return 0
}

// find adds to the suspects. What it could not compare stays due.
func (r *renameWatch) find(ctx context.Context, b state.Brick, next state.Subvol, due *renamesDue) (err error) {
	var walk bool
	var moves []heal.Move
	r.locked(func() {
		walk, moves = due.walk, slices.Collect(maps.Keys(due.moves))
		due.walk = false
		clear(due.moves)
	})
	defer r.locked(func() {
		if err != nil {
			due.walk = due.walk || walk
			for _, move := range moves {
				due.moves[move] = true
			}
		}
	})
	compare := func(names []wire.Name) error {
		found, err := heal.Suspects(ctx, names, r.m.askAnyOf(state.Slot{BrickRef: b.BrickRef}), r.m.askAnyOf(slices.Concat(next.At(state.StageHealed), next.At(state.Filling))...))
		for dir, names := range found {
			due.suspects[dir] = heal.WithName(due.suspects[dir], names...)
		}
		return err
	}
	for batch := range slices.Chunk(moves, moveBatch) {
		names, err := heal.NamesOfMoves(b.Path, batch)
		if err == nil {
			err = compare(names)
		}
		if err != nil {
			return err
		}
	}
	if walk {
		return heal.EachDirectory(b.Path, compare)
	}
	return nil
}

// askAnyOf asks the first of some bricks that answers.
func (m *Manager) askAnyOf(slots ...state.Slot) func(context.Context, wire.NameQuery) (wire.NameAnswer, error) {
	return func(ctx context.Context, q wire.NameQuery) (a wire.NameAnswer, err error) {
		for _, slot := range slots {
			asking, cancel := context.WithTimeout(ctx, callTimeout)
			q.Brick = slot.BrickRef
			a, err = m.peers.Names(asking, q)
			if cancel(); err == nil {
				break
			}
		}
		return a, err
	}
}
