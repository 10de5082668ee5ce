package brick

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// renamesTimeout bounds the search for missed renames, and so what it adds to a start.
	renamesTimeout = 30 * time.Second
	// markedPatience is how long a brick whose peer answers may take to read its backlog.
	markedPatience = 10 * time.Second
)

// followRenames has the bricks of a dispersed subvolume take the renames and links
// that they missed. It is due before a heal can reach the brick, which may run or not.
func (m *Manager) followRenames(ctx context.Context, id uuid.UUID) {
	snap := m.cfg.Store.Snapshot()
	b, _ := snap.Brick(m.ref(id))
	_, subvol, _ := placeOf(snap, b)
	if subvol.Kind != state.Disperse || m.cfg.Siblings == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, renamesTimeout)
	defer cancel()
	slots := slices.DeleteFunc(subvol.Joined(), func(s state.Slot) bool { return s.Stale })
	answering := askReplicas(ctx, slots, greetingPatience, func(ctx context.Context, ref state.BrickRef) (state.NameAnswer, error) {
		if ref.PeerID != m.cfg.Self {
			m.awaitFirstProbe(ctx, ref.PeerID)
		}
		return m.askMounted(ctx, state.NameQuery{Brick: ref})
	})
	slots = slices.DeleteFunc(slots, func(s state.Slot) bool { _, ok := answering[s.Name]; return !ok })
	renames := heal.Renames{
		Comparison: heal.Comparison{Brick: b.Path, Subvol: subvol, Ask: m.askMounted},
		Move:       m.cfg.Siblings.MoveName,
		Marked: askReplicas(ctx, slots, markedPatience, func(ctx context.Context, ref state.BrickRef) ([]state.Entry, error) {
			answer, err := m.askMounted(ctx, state.NameQuery{Brick: ref, Marked: true})
			return answer.Marked, err
		}),
	}
	moved, err := renames.Follow(ctx)
	log := m.logFor(id, b.VolumeName)
	if moved > 0 {
		log.WithField("names", moved).Info("made the renames and links that some bricks had missed")
	}
	if err != nil {
		log.WithError(err).Warn("cannot tell whether a heal would remove a renamed file")
	}
}
