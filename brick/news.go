package brick

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
)

// emit passes on what happened to a brick's process. event is one of api's.
func (m *Manager) emit(event string, id uuid.UUID, cause error) {
	if m.cfg.Emit != nil {
		m.cfg.Emit(event, status.RecordOf(m.local.Store.Snapshot(), m.local.Ref(id)).Brick, cause)
	}
}
