package mesh

import "github.com/google/uuid"

// Sighting is the old name of Status.
func (m *Mesh) Sighting(peer uuid.UUID) PeerStatus { return m.Status(peer) }
