package brick

import (
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// noteCause remembers the REST request behind the latest change that concerns a
// brick. The brick's log lines carry its id until the brick is reconciled. The
// id comes with the records, since a pass often starts before the request's own
// call arrives.
func (m *Manager) noteCause(snap *store.Snapshot, r status.Record) {
	for _, concerning := range []any{r.Brick, state.Removal{Brick: r.Brick}, state.Volume{Name: r.VolumeName}} {
		if p := snap.ProvenanceOf(concerning); p.Request != "" && p.Revision > m.local.Table.Get(r.ID).Cause.Revision {
			m.local.Table.Update(r.ID, func(s *status.Brick) { s.Cause = p })
		}
	}
}
