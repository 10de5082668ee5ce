// Package register keeps what the store records of this peer, and what the peer's
// identity file remembers of the pool, in step with each other.
package register

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// idleInterval spaces the looks that no change has asked for.
	idleInterval = time.Minute
	// recordInterval spaces the attempts to record this peer.
	recordInterval = time.Second
)

// Addresses says where the other peers find this one.
type Addresses interface {
	Presence() state.Presence
}

// Config is what a Registrar needs.
type Config struct {
	Self uuid.UUID
	// Run is new at each start of the daemon.
	Run       uuid.UUID
	Identity  *identity.File
	Store     *store.Store
	Mesh      *mesh.Mesh
	View      *view.View
	Lifetime  *lifetime.Lifetime
	Addresses Addresses
	Metrics   *controller.Metrics
	Log       logrus.FieldLogger
}

// Registrar keeps this peer's record true to its identity, and its identity to the records.
type Registrar struct {
	cfg Config
	// quorate is whether the store answered at the last look. It belongs to saveContacts.
	quorate bool
}

// New returns a Registrar, and points the probes at the peers that were last known.
func New(cfg Config) *Registrar {
	r := &Registrar{cfg: cfg}
	r.setContacts(cfg.Store.Snapshot(), false)
	return r
}

// Run keeps the record and the identity until ctx ends. Without quorum it still tells
// the other peers of that, and leaves a pool that is known to have removed this peer.
func (r *Registrar) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { r.keep(ctx, "own-record", "record this peer's addresses", r.saveRecord) })
	running.Go(func() { r.keep(ctx, "contacts", "save the peers' addresses", r.saveContacts) })
	running.Go(func() { r.keep(ctx, "format", "save the pool's format", r.saveFormat) })
	running.Wait()
}

// keep calls save at each change of the view, and within the interval that it returned.
func (r *Registrar) keep(ctx context.Context, name, what string, save func(context.Context) (time.Duration, error)) {
	var logged controller.LogOnce
	controller.New(controller.Config[controller.Only]{
		Name: name, Sources: r.cfg.View.Sources(), Metrics: r.cfg.Metrics,
		Reconcile: func(ctx context.Context, _ controller.Only) (controller.Result, error) {
			interval, err := save(ctx)
			if logged.IsNew(err) && ctx.Err() == nil {
				r.cfg.Log.WithError(err).Warn("cannot " + what + " yet")
			}
			return controller.Result{After: wake.UntilBeat(interval)}, err
		},
	}).Run(ctx)
}

func registered(p state.Peer, id identity.Identity, presence state.Presence) state.Peer {
	p.ID, p.Admission, p.Presence, p.Joining = id.PeerID, id.Admission, presence, false
	return p
}

// saveRecord keeps this peer's own record true. A peer with no record and no
// revocation joined after the backup that the store was restored from.
func (r *Registrar) saveRecord(ctx context.Context) (time.Duration, error) {
	id, snap := r.cfg.Identity.Get(), r.cfg.Store.Snapshot()
	current := func(snap *store.Snapshot) bool {
		p, _ := snap.Peer(r.cfg.Self)
		return p.Admission == id.Admission && p.Presence == r.cfg.Addresses.Presence() && !p.Joining
	}
	if snap.Revoked(id.Admission) {
		r.cfg.Lifetime.Leave()
		return idleInterval, nil
	}
	if current(snap) || !r.cfg.Store.Quorate() || r.cfg.Lifetime.Cause() != nil {
		return idleInterval, nil
	}
	recorded, _ := snap.Peer(r.cfg.Self)
	if err := r.cfg.Mesh.CheckDuplicate(ctx, r.cfg.Run, recorded.PeerAddress); err != nil {
		r.cfg.Lifetime.End(err)
		return idleInterval, nil
	}
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		if p, _ := c.Peer(r.cfg.Self); !current(c.Snapshot) && !c.Revoked(id.Admission) {
			c.Keep(state.Revocation{Admission: id.Admission})
			c.Put(registered(p, id, r.cfg.Addresses.Presence()))
		}
		return nil
	})
	return recordInterval, err
}
