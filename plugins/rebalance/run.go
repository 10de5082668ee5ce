package rebalance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/dht"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// checkpointInterval spaces the records of a layout fix's progress.
	checkpointInterval = 15 * time.Second
	// flushTimeout bounds the wait for a peer to put its bricks on disk.
	flushTimeout = 2 * time.Minute
	// holdTimeout bounds the wait for a peer to say whether heals are held.
	holdTimeout = 10 * time.Second
)

var errLayoutUnsynced = errors.New("a peer went down or did not flush its bricks, so the latest directories are done again")

// layoutRun is one try at a volume's layout fix.
type layoutRun struct {
	cfg Config
	v   state.Volume
	// safe is the progress that may be recorded.
	safe state.LayoutFix
	// boots has the boot of each peer that has flushed its bricks every time.
	boots map[uuid.UUID]uuid.UUID
}

// walks does what is left of the walks.
func (r *layoutRun) walks(ctx context.Context) error {
	if err := r.replicaAway(); err != nil && r.safe.Walk == state.WalkFix {
		return err
	}
	r.boots = r.flush(ctx, transaction.Owners(r.v))
	if r.safe.Walk == state.WalkMark {
		err := r.cfg.Runner.WithInternalMount(ctx, volfile.FirstSubvolumeID(r.v.Name), func(root *os.File) error {
			return r.walk(ctx, func(after string, progress func(string) error) error { return dht.SetMDS(root, after, progress) })
		})
		if err != nil {
			return err
		}
		r.next(ctx)
	}
	if r.safe.Walk < state.WalkLink {
		if err := r.changeLayouts(ctx); err != nil || r.cfg.Store.Snapshot().Format() < state.LinkFormat {
			return err
		}
		// This record has the clients start anew, as the next mount does.
		r.safe = state.LayoutFix{Walk: state.WalkLink}
		if err := r.commit(ctx, &state.LayoutFix{Walk: state.WalkLink}); err != nil {
			return err
		}
	}
	if err := r.mayLookUp(ctx); err != nil {
		return err
	}
	return r.cfg.Runner.WithInternalMount(ctx, volfile.TrustedClientID(r.v.Name), func(root *os.File) error {
		return r.walk(ctx, func(after string, progress func(string) error) error { return dht.Link(root, r.v, after, progress) })
	})
}

// mayLookUp asks the peers whether the walk that looks up every name may go on.
func (r *layoutRun) mayLookUp(ctx context.Context) error {
	if r.safe.Walk != state.WalkLink || r.v.Subvols[0].Kind != state.Disperse {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	v, _ := r.cfg.Store.Snapshot().Volume(r.v.Name)
	return lookupsHeld(v, transaction.Gather(ctx, r.cfg.Peers, transaction.Owners(v), wire.Query{VolumeID: r.v.ID}))
}

// lookupsHeld says why no name may be looked up, or returns nil. On a volume with
// background-heals, a lookup starts the heal of a dispersed file, and destroys what a full heal would.
func lookupsHeld(v state.Volume, answers transaction.Answers) error {
	for _, sv := range v.Subvols {
		known := sv.Kind != state.Disperse
		for _, slot := range sv.Slots {
			report, err := answers.Brick(slot.BrickRef)
			if report.HealHold != "" {
				return fmt.Errorf("a lookup could destroy a file of %s, because %s", sv.Name, report.HealHold)
			}
			// Every brick is given the hold, so one is enough to tell.
			known = known || (err == nil && report.Online && !report.BacklogUnread)
		}
		if !known {
			return fmt.Errorf("no brick of %s has said whether its files are safe to look up", sv.Name)
		}
	}
	return nil
}

func (r *layoutRun) changeLayouts(ctx context.Context) error {
	return r.cfg.Runner.WithInternalMount(ctx, volfile.TrustedClientID(r.v.Name), func(root *os.File) error {
		if r.safe.Walk == state.WalkSpread {
			if err := r.walk(ctx, func(after string, progress func(string) error) error {
				return dht.Spread(root, r.v, after, progress)
			}); err != nil {
				return err
			}
			r.next(ctx)
		}
		awaitSubdirectoryMounts(ctx, r.cfg.Peers, r.v)
		return r.walk(ctx, func(after string, progress func(string) error) error {
			return dht.Fix(root, r.v, r.replicas, after, progress)
		})
	})
}

// replicas follows the record, because a new brick can start during a walk.
func (r *layoutRun) replicas() []dht.Replica {
	snap := r.cfg.Store.Snapshot()
	v, _ := snap.Volume(r.v.Name)
	return dht.Replicas(v, func(slot state.Slot) (string, bool) {
		b, _ := snap.Brick(slot.BrickRef)
		peer, _ := snap.Peer(slot.PeerID)
		return cmp.Or(peer.Name, slot.PeerID.String()), b.Provisioned
	})
}

// replicaAway spares a mount at each try while a peer is down.
func (r *layoutRun) replicaAway() error {
	for _, replica := range r.replicas() {
		if !r.cfg.online(replica.PeerID) {
			return replica.Missed()
		}
	}
	return nil
}

func (r *layoutRun) next(ctx context.Context) {
	r.safe = state.LayoutFix{Walk: r.safe.Walk + 1}
	r.record(ctx)
}

// mayGoOn fails once the fix is paused, begun anew or another peer's.
func (r *layoutRun) mayGoOn() error {
	snap := r.cfg.Store.Snapshot()
	now, _ := snap.Volume(r.v.Name)
	if !serves(now) || !sameLayoutFix(r.v, now) || !r.cfg.isFirstOwner(now) || snap.Paused(state.JobLayoutFix, now.ID) {
		return errNotOurs
	}
	return nil
}

func (r *layoutRun) walk(ctx context.Context, walk func(after string, progress func(string) error) error) error {
	if r.cfg.Store.Snapshot().Paused(state.JobLayoutFix, r.v.ID) {
		return errNotOurs
	}
	done, saved := string(r.safe.Done), time.Now()
	err := walk(done, func(upTo string) error {
		if err := r.mayGoOn(); err != nil {
			return err
		}
		done = upTo
		if time.Since(saved) > checkpointInterval {
			if err := r.flushUpTo(ctx, done); err != nil {
				return err
			}
			if err := r.mayLookUp(ctx); err != nil {
				return err
			}
			r.safe.Error = ""
			r.record(ctx)
			saved = time.Now()
		}
		return ctx.Err()
	})
	if errors.Is(err, errLayoutUnsynced) {
		return err
	}
	return cmp.Or(err, r.flushUpTo(ctx, done))
}

// record may fail: to lose a checkpoint only repeats some work.
func (r *layoutRun) record(ctx context.Context) {
	fix := r.safe
	_ = r.commit(ctx, &fix)
}

// flushUpTo makes the work up to done safe. GlusterFS syncs no mark, new directory or
// layout, so they count only once they are on the disks of all the peers that
// saw the try begin.
func (r *layoutRun) flushUpTo(ctx context.Context, done string) error {
	if done == string(r.safe.Done) {
		return nil
	}
	if !maps.Equal(r.boots, r.flush(ctx, slices.Collect(maps.Keys(r.boots)))) {
		return errLayoutUnsynced
	}
	r.safe.Done = []byte(done)
	return nil
}

// flush has peers put the volume's bricks on disk, and returns the boot of each that did.
func (r *layoutRun) flush(ctx context.Context, peers []uuid.UUID) map[uuid.UUID]uuid.UUID {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	boots := map[uuid.UUID]uuid.UUID{}
	for peer, answer := range transaction.Gather(ctx, r.cfg.Peers, peers, wire.Query{VolumeID: r.v.ID, Flush: true}) {
		if answer.Err == nil {
			boots[peer] = answer.Boot
		}
	}
	return boots
}

// commit stores the progress of the fix, nil for its end, unless another expansion has
// begun the fix anew. At the end it also stores whether the link files were made.
func (r *layoutRun) commit(ctx context.Context, fix *state.LayoutFix) error {
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		now, _ := c.Volume(r.v.Name)
		if !sameLayoutFix(r.v, now) || reflect.DeepEqual(now.LayoutFix, fix) {
			return nil
		}
		now.LayoutFix = fix
		if fix == nil {
			now.Linked = r.safe.Walk == state.WalkLink
		}
		c.Put(now)
		return nil
	})
	return err
}
