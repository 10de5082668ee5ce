package membership

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// keepContacts points the probes at the recorded peers, and keeps their
// addresses in the identity for a start with nothing else to go by.
func (n *Node) keepContacts(ctx context.Context) error {
	trouble := complaint{log: n.log}
	quorate := false
	return n.each(ctx, func() (time.Duration, bool) {
		if now := n.store.Quorate(); now != quorate {
			quorate = now
			n.mesh.Announce()
		}
		if !quorate {
			return time.Minute, false
		}
		addresses := n.setContacts(n.store.Snapshot(), true)
		if !maps.Equal(addresses, n.cfg.Identity.Get().Contacts) && n.ended.Err() == nil {
			trouble.note(ctx, "save the peers' addresses", n.cfg.Identity.Update(func(id *identity.Identity) { id.Contacts = addresses }))
		}
		return time.Minute, false
	})
}

func (n *Node) setContacts(snap *store.Snapshot, fresh bool) map[uuid.UUID]string {
	addresses := identity.ContactsOf(append(snap.Peers(), snap.Joiners()...))
	if !fresh {
		maps.Copy(addresses, n.cfg.Identity.Get().Contacts)
	}
	addresses[n.self] = n.Presence().PeerAddress
	n.mesh.SetContacts(addresses, fresh)
	return addresses
}
