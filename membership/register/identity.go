package register

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// saveContacts points the probes at the recorded peers, and keeps their
// addresses in the identity for a start with nothing else to go by.
func (r *Registrar) saveContacts(context.Context) (time.Duration, error) {
	if now := r.cfg.Store.Quorate(); now != r.quorate {
		r.quorate = now
		r.cfg.Mesh.Announce()
	}
	if !r.quorate {
		return idleInterval, nil
	}
	addresses := r.setContacts(r.cfg.Store.Snapshot(), true)
	if maps.Equal(addresses, r.cfg.Identity.Get().Contacts) || r.cfg.Lifetime.Cause() != nil {
		return idleInterval, nil
	}
	return idleInterval, r.cfg.Identity.Update(func(id *identity.Identity) { id.Contacts = addresses })
}

func (r *Registrar) setContacts(snap *store.Snapshot, fresh bool) map[uuid.UUID]string {
	addresses := identity.ContactsOf(append(snap.Peers(), snap.Joiners()...))
	if !fresh {
		maps.Copy(addresses, r.cfg.Identity.Get().Contacts)
	}
	addresses[r.cfg.Self] = r.cfg.Addresses.Presence().PeerAddress
	r.cfg.Mesh.SetContacts(addresses, fresh)
	return addresses
}

// saveFormat keeps the pool's format in the identity file. An older glusterd2
// reads that first, and so refuses to start, to pass a rollout's check or to
// recover before it has touched the store or a brick.
func (r *Registrar) saveFormat(context.Context) (time.Duration, error) {
	if !r.cfg.Store.Quorate() || r.cfg.Lifetime.Cause() != nil {
		return idleInterval, nil
	}
	format := r.cfg.Store.Snapshot().Format()
	if format == r.cfg.Identity.Get().Format {
		return idleInterval, nil
	}
	err := r.cfg.Identity.Update(func(id *identity.Identity) { id.Format = format })
	if err == nil {
		r.cfg.Log.WithField("format", format).Info("this peer follows the pool's format")
	}
	return idleInterval, err
}
