package brick

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bricklayer-storage/bricklayer/brick/status"
)

// RestartAdopted replaces the GlusterFS processes that this daemon adopted with
// ones of the program that is installed now. It fails while one of those bricks
// has not come back, and a repeat leaves the others alone.
func (m *Manager) RestartAdopted(ctx context.Context) error {
	// An adopted process may have been given more bricks since.
	old := maps.Clone(m.adopted)
	for _, p := range m.mux.CloseAdopted() {
		old[p.ID] = p
	}
	for _, p := range old {
		m.local.Table.Withdraw(p)
	}
	ids := slices.Collect(maps.Keys(old))
	if err := m.work.Await(ctx, ids); err != nil {
		return err
	}
	snap := m.local.Store.Snapshot()
	for _, id := range ids {
		if r, s := status.RecordOf(snap, m.local.Ref(id)), m.local.Table.Get(id); r.Wanted && !s.Online() {
			return fmt.Errorf("the brick of volume %s did not come back: %s", r.VolumeName, s.LastError)
		}
	}
	return m.SelfHeal.Restart(ctx)
}
