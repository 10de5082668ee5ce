package heal

import (
	"bytes"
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

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A directory's rename that is cut short can take effect on some subvolumes only.
// A lookup then makes each name where it is missing, and moves the handle to that
// empty copy, which hides the files. See docs/design/subvolume-renames.md.

// lockTimeout bounds the wait for each lock, and so that of a client whose locks cross ours.
const lockTimeout = 3 * time.Second

// ErrUnsettled says that a directory cannot be judged now, and is to be tried again.
var ErrUnsettled = errors.New("a client or a heal is at work on the directory")

// Locker holds locks on one brick until it is closed. Names change through it, because
// a running brick goes on using the path that it last saw a directory under.
type Locker interface {
	TryName(ctx context.Context, name wire.Name) error
	LockDirectory(ctx context.Context, subvol string, dir uuid.UUID) error
	RemoveDirectory(ctx context.Context, name wire.Name) error
	Rename(ctx context.Context, from, to wire.Name) error
	Close() error
}

// Reunion leaves a directory under one name on all the bricks of a volume.
type Reunion struct {
	Subvols []state.Subvol
	Sight   func(context.Context, wire.SightQuery) (wire.Sighting, error)
	Connect func(ctx context.Context, slot state.Slot, port int) (Locker, error)
	Unhide  func(context.Context, wire.Unhiding) error
	Ask     func(context.Context, wire.NameQuery) (wire.NameAnswer, error)
	Blame   func(context.Context, wire.Blame) error
	// Majority is that of so many bricks.
	Majority func(bricks int) int
	// Pause is longer than a rename takes as a rule.
	Pause time.Duration
	// Found is called before the locks are taken.
	Found func()
}

// views is a directory as each brick of each subvolume has it.
type views struct {
	dir    uuid.UUID
	names  []wire.Name
	bricks [][]wire.Sighting
}

// Mend takes some of the directory's names. It returns the one that stays, or nil if
// there was nothing to do, and whether files were hidden.
func (r Reunion) Mend(ctx context.Context, dir uuid.UUID, names []wire.Name) (kept *wire.Name, hidden bool, _ error) {
	before, err := r.readViews(ctx, dir, names)
	if err != nil {
		return nil, false, err
	}
	kept, undecided := before.choose(r.Majority)
	if kept == nil && (undecided == nil || errors.Is(undecided, ErrUnsettled)) {
		return nil, false, undecided
	}
	// Most differences are renames under way, whose clients need not wait for our locks.
	if !wake.After(ctx, r.Pause) {
		return nil, false, ctx.Err()
	}
	if again, err := r.readViews(ctx, dir, before.names); err != nil || !reflect.DeepEqual(again.placement(), before.placement()) {
		return nil, false, cmp.Or(err, ErrUnsettled)
	}
	if r.Found(); undecided != nil {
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
		return nil, false, ErrUnsettled
	}
	if kept, err = now.choose(r.Majority); kept == nil {
		return nil, false, err
	}
	access := now.hidden()
	if err := r.eachBrick(func(_, _ int, slot state.Slot) error {
		q := wire.SightQuery{Brick: slot.BrickRef, Directory: dir, Names: now.names}
		return r.Unhide(ctx, wire.Unhiding{SightQuery: q, Access: access})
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
		if i > 0 && !SameName(kept)(name) {
			err = brick.RemoveDirectory(ctx, name)
		} else if !SameName(kept)(name) {
			err = brick.Rename(ctx, name, kept)
		}
		if err != nil {
			return fmt.Errorf("drop the name %q: %w", name.Base, err)
		}
	}
	return nil
}

// namesOn picks the names that a brick has for a directory, with the handle's first.
func namesOn(b wire.Sighting, dir uuid.UUID, names []wire.Name) (has []wire.Name) {
	if b.Handle != nil {
		has = append(has, *b.Handle)
	}
	for i, lead := range b.Leads {
		if lead != nil && *lead == dir {
			has = WithName(has, names[i])
		}
	}
	return has
}

// eachBrick calls all at once, as a client does.
func (r Reunion) eachBrick(do func(subvol, place int, slot state.Slot) error) (failure error) {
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
func (r Reunion) readViews(ctx context.Context, dir uuid.UUID, names []wire.Name) (views, error) {
	s := views{dir: dir, names: slices.Clone(names)}
	for _, subvol := range r.Subvols {
		s.bricks = append(s.bricks, make([]wire.Sighting, len(subvol.Slots)))
	}
	for range 2 {
		asked := len(s.names)
		if err := r.eachBrick(func(i, j int, slot state.Slot) (err error) {
			s.bricks[i][j], err = r.Sight(ctx, wire.SightQuery{Brick: slot.BrickRef, Directory: dir, Names: s.names})
			if err == nil && len(s.bricks[i][j].Leads) != asked {
				return errors.New("it gave an incomplete answer")
			}
			return err
		}); err != nil {
			return s, err
		}
		for _, b := range slices.Concat(s.bricks...) {
			if b.Handle != nil {
				s.names = WithName(s.names, *b.Handle)
			}
		}
		if len(s.names) == asked {
			return s, nil
		}
	}
	return s, ErrUnsettled
}

// lock takes what a client's rename would, and what a change in each directory would.
// Like a client, it goes through the bricks in order.
func (r Reunion) lock(ctx context.Context, s views, lockers map[uuid.UUID]Locker) (err error) {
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
		return ErrUnsettled
	}
	return err
}

func compareNames(a, b wire.Name) int {
	return cmp.Or(bytes.Compare(a.Directory[:], b.Directory[:]), bytes.Compare(a.Base, b.Base))
}

// placement has each brick's names for the directory.
func (s views) placement() [][]wire.Name {
	return Column(slices.Concat(s.bricks...), func(b wire.Sighting) []wire.Name { return namesOn(b, s.dir, s.names) })
}

// directories lists those whose names change, in order.
func (s views) directories() []uuid.UUID {
	dirs := append(Column(s.names, func(n wire.Name) uuid.UUID { return n.Directory }), s.dir)
	dirs = slices.AppendSeq(dirs, maps.Keys(s.hidden()))
	slices.SortFunc(dirs, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(dirs)
}

// hidden has each directory that some brick has twice, with an owner and mode from
// before GlusterFS set them to 0.
func (s views) hidden() map[uuid.UUID]wire.Access {
	all := map[uuid.UUID]wire.Access{}
	for _, b := range slices.Concat(s.bricks...) {
		for dir, access := range b.Hidden {
			all[dir] = cmp.Or(all[dir], access)
		}
	}
	return all
}

// blameLacking has the replicas healed that lack names, unless they are a majority. A heal
// that filled one could not reach those that were hidden.
func (r Reunion) blameLacking(ctx context.Context, dirs []uuid.UUID) error {
	for _, subvol := range r.Subvols {
		if subvol.Kind != state.Replicate || len(subvol.Slots) < 2 || len(dirs) == 0 {
			continue
		}
		digests, err := Comparison{Subvol: subvol, Ask: r.Ask}.Digests(ctx, dirs)
		for i, found := range digests {
			counts := Column(found, func(d wire.DirectoryDigest) int { return d.Count })
			most := slices.Max(counts)
			for j, lacking := range subvol.Slots {
				for k, source := range subvol.Slots {
					if counts[j] < most && counts[k] == most && len(counts)-votes(counts, most) < r.Majority(len(counts)) {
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

// candidate is what speaks for one name.
type candidate struct {
	name wire.Name
	// bricks counts those that have it, and handles those that reach the directory by it.
	bricks, handles int
	// held is set if a majority of some subvolume has it.
	held bool
	// first is 1 if the first subvolume does, which every mount knows, however old its graph.
	first int
	// early is set if some brick that has the directory lacks the name's parent.
	early bool
	// blocked is set if some brick that has the directory cannot give it the name.
	blocked bool
}

// choose returns the name that is to stay, or nil if there is nothing to do. A
// rename that a client was told of has reached the first subvolume, so its name wins.
// After one that failed, either name is right.
func (s views) choose(majority func(int) int) (*wire.Name, error) {
	candidates := Column(s.names, func(n wire.Name) candidate { return candidate{name: n} })
	holders, healing, hides, partial := 0, false, false, false
	for at, subvol := range s.bricks {
		holding := slices.DeleteFunc(slices.Clone(subvol), func(b wire.Sighting) bool { return len(namesOn(b, s.dir, s.names)) == 0 })
		holders, partial = holders+len(holding), partial || (len(holding) > 0 && len(holding) < len(subvol))
		for i := range candidates {
			t, had := &candidates[i], candidates[i].bricks
			for _, b := range holding {
				if lead := b.Leads[i]; lead != nil && *lead == s.dir {
					t.bricks++
				} else if lead == nil || *lead != uuid.Nil {
					t.blocked, t.early = true, t.early || lead == nil
				}
				if b.Handle != nil && SameName(t.name)(*b.Handle) {
					t.handles++
				}
				healing, hides = healing || b.Healing, hides || b.Hides
			}
			if t.held = t.held || t.bricks-had >= majority(len(subvol)); t.held && at == 0 {
				t.first = 1
			}
		}
	}
	candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return t.bricks == 0 })
	if holders == 0 || (len(candidates) == 1 && candidates[0].handles == holders) {
		return nil, nil
	}
	// Any other name may be one that a brick failed to drop, with files that were removed.
	candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return !t.held })
	switch {
	case partial, healing && len(candidates) < 2:
		return nil, ErrUnsettled
	case len(candidates) == 0, hides && len(candidates) < 2:
		return nil, nil // Only the bricks of a subvolume differ, which is for its heals.
	case !slices.ContainsFunc(candidates, func(t candidate) bool { return t.first > 0 && !t.early }) &&
		slices.ContainsFunc(candidates, func(t candidate) bool { return t.first > 0 }):
		return nil, ErrUnsettled // A lookup will make the parent.
	}
	if candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return t.blocked }); len(candidates) == 0 {
		return nil, errors.New("on some brick each of its names leads to another file, or has no parent")
	}
	best := slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.bricks, b.bricks), cmp.Compare(a.handles, b.handles), compareNames(b.name, a.name))
	})
	return &best.name, nil
}
