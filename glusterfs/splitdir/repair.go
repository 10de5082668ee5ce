// Package splitdir finds the directories that a volume's subvolumes have under different
// names, and leaves each under one.
package splitdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A directory's rename that is cut short can take effect on some subvolumes only.
// A lookup then makes each name where it is missing, and moves the handle to that
// empty copy, which hides the files. See docs/design/subvolume-renames.md.

// lockTimeout bounds the wait for each lock, and so that of a client whose locks cross ours.
const lockTimeout = 3 * time.Second

// ErrBusy says that a directory cannot be judged now, and is to be tried again.
var ErrBusy = errors.New("a client or a heal is at work on the directory")

// Locker holds locks on one brick until it is closed. Names change through it, because
// a running brick goes on using the path that it last saw a directory under.
type Locker interface {
	TryName(ctx context.Context, name wire.Name) error
	LockDirectory(ctx context.Context, subvol string, dir uuid.UUID) error
	RemoveDirectory(ctx context.Context, name wire.Name) error
	Rename(ctx context.Context, from, to wire.Name) error
	Close() error
}

// Repair leaves a directory under one name on all the bricks of a volume.
type Repair struct {
	Subvols     []state.Subvol
	View        func(context.Context, wire.DirectoryQuery) (wire.DirectoryView, error)
	Connect     func(ctx context.Context, slot state.Slot, port int) (Locker, error)
	MergeCopies func(context.Context, wire.CopyMerge) error
	Ask         func(context.Context, wire.NameQuery) (wire.NameAnswer, error)
	Blame       func(context.Context, wire.Blame) error
	// Pause is longer than a rename takes as a rule.
	Pause time.Duration
	// Found is called before the locks are taken.
	Found func()
}

// Run takes some of the directory's names. It returns the one that stays, or nil if
// there was nothing to do, and whether files were hidden.
func (r Repair) Run(ctx context.Context, dir uuid.UUID, names []wire.Name) (kept *wire.Name, hidden bool, _ error) {
	before, err := r.readViews(ctx, dir, names)
	if err != nil {
		return nil, false, err
	}
	kept, undecided := before.choose()
	if kept == nil && (undecided == nil || errors.Is(undecided, ErrBusy)) {
		return nil, false, undecided
	}
	// Most differences are renames under way, whose clients need not wait for our locks.
	if !wake.After(ctx, r.Pause) {
		return nil, false, ctx.Err()
	}
	if again, err := r.readViews(ctx, dir, before.names); err != nil || !reflect.DeepEqual(again.placement(), before.placement()) {
		return nil, false, cmp.Or(err, ErrBusy)
	}
	r.Found()
	if undecided != nil {
		return nil, false, undecided
	}
	lockers := map[uuid.UUID]Locker{}
	defer func() {
		for _, locker := range lockers {
			_ = locker.Close() // The locks go either way.
		}
	}()
	if err := r.lock(ctx, before, lockers); err != nil {
		return nil, false, err
	}
	now, err := r.readViews(ctx, dir, before.names)
	if err != nil {
		return nil, false, err
	}
	if len(now.names) != len(before.names) || !slices.Equal(now.directories(), before.directories()) {
		return nil, false, ErrBusy
	}
	kept, err = now.choose()
	if kept == nil {
		return nil, false, err
	}
	access := now.hidden()
	if err := r.eachBrick(func(_, _ int, slot state.Slot) error {
		q := wire.DirectoryQuery{Brick: slot.BrickRef, Directory: dir, Names: now.names}
		return r.MergeCopies(ctx, wire.CopyMerge{DirectoryQuery: q, Access: access})
	}); err != nil {
		return nil, len(access) > 0, err
	}
	if err := r.blameLacking(ctx, slices.Collect(maps.Keys(access))); err != nil {
		return nil, len(access) > 0, err
	}
	return kept, len(access) > 0, r.eachBrick(func(i, j int, slot state.Slot) error {
		return leaveOnly(ctx, lockers[slot.ID], *kept, namesOn(now.bricks[i][j], dir, now.names))
	})
}

// leaveOnly takes the names that a brick has, of which only the first holds anything.
func leaveOnly(ctx context.Context, brick Locker, kept wire.Name, names []wire.Name) error {
	for i, name := range slices.Backward(names) {
		var err error
		if i > 0 && !compare.SameName(kept)(name) {
			err = brick.RemoveDirectory(ctx, name)
		} else if !compare.SameName(kept)(name) {
			err = brick.Rename(ctx, name, kept)
		}
		if err != nil {
			return fmt.Errorf("drop the name %q: %w", name.Base, err)
		}
	}
	return nil
}

// eachBrick calls all at once, as a client does.
func (r Repair) eachBrick(do func(subvol, place int, slot state.Slot) error) (failure error) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for i, subvol := range r.Subvols {
		for j, slot := range subvol.Slots {
			calls.Go(func() {
				if err := do(i, j, slot); err != nil {
					mu.Lock()
					defer mu.Unlock()
					failure = errors.Join(failure, fmt.Errorf("%s: %w", slot.Name, err))
				}
			})
		}
	}
	calls.Wait()
	return failure
}

// readViews asks every brick, and again if a handle has a name that was not asked for.
func (r Repair) readViews(ctx context.Context, dir uuid.UUID, names []wire.Name) (views, error) {
	s := views{dir: dir, names: slices.Clone(names)}
	for _, subvol := range r.Subvols {
		s.bricks = append(s.bricks, make([]wire.DirectoryView, len(subvol.Slots)))
	}
	for range 2 {
		asked := len(s.names)
		if err := r.eachBrick(func(i, j int, slot state.Slot) (err error) {
			s.bricks[i][j], err = r.View(ctx, wire.DirectoryQuery{Brick: slot.BrickRef, Directory: dir, Names: s.names})
			if err == nil && len(s.bricks[i][j].GFIDs) != asked {
				return errors.New("it gave an incomplete answer")
			}
			return err
		}); err != nil {
			return s, err
		}
		for _, b := range slices.Concat(s.bricks...) {
			if b.Handle != nil {
				s.names = compare.WithName(s.names, *b.Handle)
			}
		}
		if len(s.names) == asked {
			return s, nil
		}
	}
	return s, ErrBusy
}

// lock takes what a client's rename would, and what a change in each directory would.
// Like a client, it goes through the bricks in order.
func (r Repair) lock(ctx context.Context, s views, lockers map[uuid.UUID]Locker) (err error) {
	inOrder := func(do func(ctx context.Context, subvol state.Subvol, slot state.Slot, port int) error) {
		for i, subvol := range r.Subvols {
			for j := 0; j < len(subvol.Slots) && err == nil; j++ {
				ctx, cancel := context.WithTimeout(ctx, lockTimeout)
				err = do(ctx, subvol, subvol.Slots[j], s.bricks[i][j].Port)
				cancel()
			}
		}
	}
	inOrder(func(ctx context.Context, _ state.Subvol, slot state.Slot, port int) error {
		locker, err := r.Connect(ctx, slot, port)
		if err == nil {
			lockers[slot.ID] = locker
		}
		return err
	})
	for _, name := range slices.SortedFunc(slices.Values(s.names), compareNames) {
		inOrder(func(ctx context.Context, _ state.Subvol, slot state.Slot, _ int) error {
			return lockers[slot.ID].TryName(ctx, name)
		})
	}
	for _, dir := range s.directories() {
		inOrder(func(ctx context.Context, subvol state.Subvol, slot state.Slot, _ int) error {
			return lockers[slot.ID].LockDirectory(ctx, subvol.Name, dir)
		})
	}
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, context.DeadlineExceeded) {
		return ErrBusy
	}
	return err
}

// blameLacking has the replicas healed that lack names, unless they are a majority. A heal
// that filled one could not reach those that were hidden.
func (r Repair) blameLacking(ctx context.Context, dirs []uuid.UUID) error {
	for _, subvol := range r.Subvols {
		if subvol.Kind != state.Replicate || len(subvol.Slots) < 2 || len(dirs) == 0 {
			continue
		}
		digests, err := compare.Comparison{Subvol: subvol, Ask: r.Ask}.Digests(ctx, dirs)
		for i, found := range digests {
			counts := compare.Column(found, func(d wire.DirectoryDigest) int { return d.Count })
			most := slices.Max(counts)
			mostLack := quorum.Majority(len(counts)-quorum.Votes(counts, most), len(counts))
			for j, lacking := range subvol.Slots {
				for k, source := range subvol.Slots {
					if counts[j] < most && counts[k] == most && !mostLack {
						err = errors.Join(err, r.Blame(ctx, wire.Blame{Brick: source.BrickRef, Directory: dirs[i], Slot: lacking.Name}))
					}
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
