package brick

import "github.com/google/uuid"

// emit passes on what happened to a brick's process. event is one of api's.
func (m *Manager) emit(event string, id uuid.UUID, cause error) {
	if m.cfg.Emit != nil {
		m.cfg.Emit(event, recordOf(m.cfg.Store.Snapshot(), m.ref(id)).Brick, cause)
	}
}
