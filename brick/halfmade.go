package brick

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// clearHalfMade has each brick of a dispersed subvolume look through the directories of a
// stalled backlog. The one that was killed in a create may not have them in its own.
func (h *healer) clearHalfMade(ctx context.Context, id uuid.UUID, stalled disk.Backlog) {
	_, subvol, ok := h.fragments(id)
	if !ok || !stalled.Directories {
		return
	}
	// One that does not answer is asked again before the next full heal.
	askReplicas(ctx, subvol.Joined(), callTimeout, func(ctx context.Context, ref state.BrickRef) (struct{}, error) {
		return struct{}{}, h.peers.Mend(ctx, wire.Mend{Brick: ref, HalfMade: stalled.Fragments})
	})
}

func (m *Manager) removeHalfMade(ctx context.Context, mend wire.Mend) error {
	b, known := m.local.Store.Snapshot().Brick(m.local.Ref(mend.Brick.ID))
	s := m.local.Table.Get(b.ID)
	if !known || !s.Online() {
		return fmt.Errorf("brick %s does not run on this peer", mend.Brick.ID)
	}
	removed, err := heal.RemoveHalfMade(ctx, b.Path, mend.HalfMade, s.Process.Started())
	if removed > 0 {
		m.local.LogFor(b.ID, b.VolumeName).WithField("names", removed).Info("removed empty files and directories that the brick was making as it ended")
	}
	return err
}
