package mesh

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// contact is one peer that the mesh probes. The mesh's mutex guards it.
type contact struct {
	id     uuid.UUID
	client *http.Client
	// recorded is the peer's address in the pool's records, and announced
	// the one that it gave in its own latest probe. Either may be empty.
	recorded, announced string
	// address is the one in use. It changes only when it does not answer.
	address string
	status  PeerStatus
	// sent is when the probe went out on which status rests.
	sent time.Time
	// asked is when the routine probe in flight was sent, or zero.
	asked time.Time
	// told is what the peer said in its own latest probe.
	told PeerStatus

	// reachable ends when the peer is given up, and with it the calls to it.
	reachable context.Context
	giveUp    context.CancelFunc
	// wake asks for a probe now, and stop ends the probing.
	wake chan struct{}
	stop context.CancelFunc
}

// route is how to call a peer.
type route struct {
	client    *http.Client
	address   string
	reachable context.Context
}

// SetContacts says which peers to probe, and their recorded addresses. A peer
// that only announced itself is kept unless the list is known to be complete.
func (m *Mesh) SetContacts(addresses map[uuid.UUID]string, complete bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, address := range addresses {
		c := m.contact(id, address)
		if c.recorded != address && !c.status.Reachable {
			c.address = address
			wake.Nudge(c.wake)
		}
		c.recorded = address
	}
	for id, c := range m.contacts {
		if _, listed := addresses[id]; !listed && (complete || c.announced == "") {
			c.lose()
			if c.stop != nil {
				c.stop()
			}
			delete(m.contacts, id)
		}
	}
}

// contact finds or adds a contact. It needs m.mu.
func (m *Mesh) contact(id uuid.UUID, address string) *contact {
	c, ok := m.contacts[id]
	if !ok {
		c = &contact{id: id, client: m.client(id), address: address, wake: make(chan struct{}, 1)}
		m.contacts[id] = c
		wake.Nudge(m.added)
	}
	return c
}

func (c *contact) lose() {
	if c.status.Reachable {
		c.status.Reachable = false
		c.giveUp()
	}
	c.client.CloseIdleConnections()
}

func (m *Mesh) route(peer uuid.UUID) (route, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, ok := m.contacts[peer]
	if !ok || !c.status.Reachable {
		return route{}, false
	}
	return route{c.client, c.address, c.reachable}, true
}

// Status returns what is known of a peer, which may be nothing.
func (m *Mesh) Status(peer uuid.UUID) PeerStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c, ok := m.contacts[peer]; ok {
		return c.seen()
	}
	return PeerStatus{}
}

// Statuses returns what is known of every contact.
func (m *Mesh) Statuses() map[uuid.UUID]PeerStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	statuses := make(map[uuid.UUID]PeerStatus, len(m.contacts))
	for id, c := range m.contacts {
		statuses[id] = c.seen()
	}
	return statuses
}

// overdueAfter is when an unanswered probe makes a peer no longer Prompt.
const overdueAfter = 600 * time.Millisecond

func (c *contact) seen() PeerStatus {
	s := c.status
	s.Prompt = s.Prompt && (c.asked.IsZero() || time.Since(c.asked) < overdueAfter)
	return s
}

// Changed returns a channel that is closed when a probe next finds a peer
// other than it was, counters aside.
func (m *Mesh) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}
