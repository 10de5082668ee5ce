package brick

import "github.com/google/uuid"

// tell passes on what happened to a brick's process. event is one of api's.
func (m *Manager) tell(event string, id uuid.UUID, cause error) {
	if m.cfg.Tell != nil {
		m.cfg.Tell(event, recordOf(m.cfg.Store.Snapshot(), m.ref(id)).Brick, cause)
	}
}
