package scrub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// renamesTimeout bounds the search for missed renames, and so what it adds to a start.
	renamesTimeout = 30 * time.Second
	// moveTimeout bounds one change of a name on a running brick, with the wait for its locks.
	moveTimeout = 5 * time.Second
	// markedTimeout is how long a brick whose peer answers may take to read its backlog.
	markedTimeout = 10 * time.Second
)

// Renames makes the renames and links that disperse bricks have missed.
type Renames struct {
	env
	// behindUntil is when the other bricks will count the last writes that a brick
	// missed before it started.
	behindUntil *status.Notes[time.Time]
}

// beforeConnection is follow for a daemon that may have only just begun.
func (r *Renames) beforeConnection(ctx context.Context, id uuid.UUID) {
	if _, subvol, ok := r.dispersed(id); ok {
		for _, slot := range subvol.Joined() {
			if slot.PeerID != r.local.Self {
				r.awaitFirstProbe(ctx, slot.PeerID)
			}
		}
		r.follow(ctx, id)
	}
}

// follow has the bricks of a dispersed subvolume take the renames and links
// that they missed. It is due before a heal can reach the brick. For one that runs, it
// looks only at that brick's backlog, which has all for which others need it.
func (r *Renames) follow(ctx context.Context, id uuid.UUID) {
	b, subvol, ok := r.dispersed(id)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, renamesTimeout)
	defer cancel()
	answering := askReplicas(ctx, subvol.Joined(), contactTimeout, func(ctx context.Context, ref state.BrickRef) (wire.NameAnswer, error) {
		return r.askMounted(ctx, wire.NameQuery{Brick: ref})
	})
	all := len(subvol.Slots)
	subvol.Slots = slices.DeleteFunc(subvol.Joined(), func(s state.Slot) bool { _, ok := answering[s.Name]; return !ok || s.Stale })
	silent := all - len(subvol.Slots)
	subvol.Redundancy -= silent
	if subvol.Redundancy < 0 {
		return
	}
	running := r.local.Table.Get(id).Process != nil
	listing := slices.DeleteFunc(slices.Clone(subvol.Slots), func(s state.Slot) bool { return running && s.ID != id })
	backlogs := askReplicas(ctx, listing, markedTimeout, func(ctx context.Context, ref state.BrickRef) (wire.NameAnswer, error) {
		return r.askMounted(ctx, wire.NameQuery{Brick: ref, Marked: true})
	})
	renames := ecdir.Renames{Comparison: compare.Comparison{Subvol: subvol, Ask: r.askMounted}, Silent: silent, Move: r.peers.MoveName}
	var entries []wire.Entry
	for _, answer := range backlogs {
		entries = append(entries, answer.Marked...)
		if answer.Uncounted && !running {
			r.behindUntil.Set(id, time.Now().Add(ondisk.DirtyGrace))
		}
	}
	if !running {
		// A self-heal daemon that finds a brick can heal the root, though it has no mark.
		entries = append(entries, wire.Entry{ID: ondisk.RootGFID(), IsDir: true})
	}
	moved, err := renames.Follow(ctx, entries)
	log := r.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
	if moved > 0 {
		log.WithField("names", moved).Info("made the renames and links that some bricks had missed")
	}
	if err == nil && len(backlogs) < len(listing) {
		err = errors.New("a brick has not listed its backlog")
	}
	if err != nil && !running {
		log.WithError(err).Warn("cannot tell whether a heal would remove a renamed file")
	} else if err != nil {
		log.WithError(err).Debug("cannot tell whether a heal would remove a renamed file")
	}
}

func (r *Renames) askMounted(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	q.Stopped = true
	return r.peers.Names(ctx, q)
}

// MoveName changes a name on a disperse brick, under GlusterFS's locks if it runs.
func (r *Renames) MoveName(ctx context.Context, move wire.NameMove) error {
	path, err := r.mountedFragments(move.Brick.ID)
	if err != nil {
		return err
	}
	p := r.local.Table.Get(move.Brick.ID).Process
	if p == nil {
		return ecdir.MoveName(path, move, func(wire.Name) error { return nil })
	}
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	_, v, subvol, _ := r.local.Find(move.Brick.ID)
	client := r.local.ClientOf(p, v.Login)
	client.Path = path
	dirs := []uuid.UUID{cmp.Or(move.To.Directory, move.From.Directory), cmp.Or(move.From.Directory, move.To.Directory)}
	return client.WithDirectories(ctx, subvol.Name, dirs, func(lookUp func(wire.Name) error) error {
		if err := ecdir.StillDue(ctx, move, r.askMounted); err != nil {
			return err
		}
		return ecdir.MoveName(path, move, lookUp)
	})
}
