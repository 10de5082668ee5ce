package brick

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// renamesTimeout bounds the search for missed renames, and so what it adds to a start.
	renamesTimeout = 30 * time.Second
	// markedTimeout is how long a brick whose peer answers may take to read its backlog.
	markedTimeout = 10 * time.Second
)

// followRenames is the healer's, for a brick that is about to start.
func (m *Manager) followRenames(ctx context.Context, id uuid.UUID) {
	if _, subvol, ok := m.healer.fragments(id); ok {
		for _, slot := range subvol.Joined() {
			if slot.PeerID != m.local.Self {
				m.awaitFirstProbe(ctx, slot.PeerID)
			}
		}
		m.healer.followRenames(ctx, id)
	}
}

func (h *healer) fragments(id uuid.UUID) (_ state.Brick, _ state.Subvol, ok bool) {
	b, _, subvol, _ := h.local.Find(id)
	return b, subvol, subvol.Kind == state.Disperse
}

// followRenames has the bricks of a dispersed subvolume take the renames and links
// that they missed. It is due before a heal can reach the brick. For one that runs, it
// looks only at that brick's backlog, which has all for which others need it.
func (h *healer) followRenames(ctx context.Context, id uuid.UUID) {
	b, subvol, ok := h.fragments(id)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, renamesTimeout)
	defer cancel()
	answering := askReplicas(ctx, subvol.Joined(), contactTimeout, func(ctx context.Context, ref state.BrickRef) (wire.NameAnswer, error) {
		return h.askMounted(ctx, wire.NameQuery{Brick: ref})
	})
	all := len(subvol.Slots)
	subvol.Slots = slices.DeleteFunc(subvol.Joined(), func(s state.Slot) bool { _, ok := answering[s.Name]; return !ok || s.Stale })
	silent := all - len(subvol.Slots)
	if subvol.Redundancy -= silent; subvol.Redundancy < 0 {
		return
	}
	running := h.local.Table.Get(id).Process != nil
	listing := slices.DeleteFunc(slices.Clone(subvol.Slots), func(s state.Slot) bool { return running && s.ID != id })
	backlogs := askReplicas(ctx, listing, markedTimeout, func(ctx context.Context, ref state.BrickRef) (wire.NameAnswer, error) {
		return h.askMounted(ctx, wire.NameQuery{Brick: ref, Marked: true})
	})
	renames := heal.Renames{Comparison: heal.Comparison{Subvol: subvol, Ask: h.askMounted}, Silent: silent, Move: h.peers.MoveName}
	var entries []wire.Entry
	for _, answer := range backlogs {
		if entries = append(entries, answer.Marked...); answer.Uncounted && !running {
			h.behindUntil.Set(id, time.Now().Add(heal.SettleTime))
		}
	}
	if !running {
		// A self-heal daemon that finds a brick can heal the root, though it has no mark.
		entries = append(entries, wire.Entry{ID: ondisk.RootGFID(), IsDir: true})
	}
	moved, err := renames.Follow(ctx, entries)
	log := h.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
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
