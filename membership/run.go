package membership

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Run keeps the peer in its pool until ctx ends, and closes the listeners. It
// returns lifetime.ErrMoved, lifetime.ErrRestart, a fault that stops the daemon, or nil.
func (n *Node) Run(ctx context.Context, listeners Listeners) error {
	// Each layer needs those before it, and stops first. A leader can hand
	// over only while the gateways are open, for example.
	network := n.start(ctx, infallible(n.mesh.Watch), func(ctx context.Context) error { return n.mesh.Serve(ctx, listeners.Peer) })
	gateways := n.start(ctx, n.gateways(listeners)...)
	n.introduce(ctx)

	etcd := n.start(ctx, n.etcdLoops()...)
	records := n.start(ctx, n.store.Run, n.registrar.Bootstrap)
	duties := n.start(ctx,
		infallible(n.holdLease),
		infallible(n.addresses.Run),
		infallible(n.registrar.Run),
		infallible(n.observer.Run),
		infallible(n.leader.Run),
		infallible(n.restarter.Run),
	)

	<-ctx.Done()
	duties()
	records()
	_ = n.client.Close()
	etcd()
	gateways()
	network()
	return n.lifetime.Cause()
}

// loop runs until its context ends. An error ends the Node.
type loop func(context.Context) error

// infallible makes a loop of work that cannot fail.
func infallible(run func(context.Context)) loop {
	return func(ctx context.Context) error {
		run(ctx)
		return nil
	}
}

// start runs loops until the function that it returns is called.
func (n *Node) start(ctx context.Context, loops ...loop) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	for _, run := range loops {
		wg.Go(func() {
			if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
				n.lifetime.End(err)
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

func (n *Node) etcdLoops() []loop {
	switch {
	case n.lifetime.Cause() != nil:
		// What the others said must keep this peer's member from starting.
		return nil
	case n.external != nil:
		return []loop{n.external.Run}
	}
	link := func(ctx context.Context) { n.link.Run(ctx, n.member, n.cfg.Metrics) }
	return []loop{n.member.Run, infallible(link), infallible(n.backups.Run), infallible(n.maintenance.Run)}
}

func (n *Node) gateways(listeners Listeners) []loop {
	if n.external != nil {
		return nil
	}
	gateway := func(listener net.Listener, socket embedded.Socket) loop {
		return func(ctx context.Context) error {
			embedded.Gateway{
				Certs:    n.certs,
				Admitted: func(h identity.Holder) bool { return !n.store.Snapshot().Revoked(h.Admission) },
				Changed:  n.store.PoolChanged,
				Dial:     func(ctx context.Context) (net.Conn, error) { return n.member.Dial(ctx, socket) },
			}.Serve(ctx, listener)
			return nil
		}
	}
	return []loop{gateway(listeners.EtcdPeer, embedded.PeerSocket), gateway(listeners.EtcdClient, embedded.ClientSocket)}
}

// introduce gives the other peers a moment to tell this one that it was
// removed, that it runs elsewhere or that the pool was recovered, before it
// acts on what it has.
func (n *Node) introduce(ctx context.Context) {
	defer close(n.introduced)
	if err := n.mesh.CheckDuplicate(ctx, n.cfg.Run, n.cfg.Identity.Get().Contacts[n.self]); err != nil {
		n.lifetime.End(err)
		return
	}
	moment, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	// A copy may have taken this peer's place at an address that it never had.
	checked := map[string]bool{}
	for _, beat := range n.mesh.ProbeAll(moment, false) {
		if checked[beat.DuplicateAt] {
			continue
		}
		checked[beat.DuplicateAt] = true
		if err := n.mesh.CheckDuplicate(ctx, n.cfg.Run, beat.DuplicateAt); err != nil {
			n.lifetime.End(err)
			return
		}
	}
}

func (n *Node) holdLease(ctx context.Context) {
	n.store.HoldLease(ctx, state.Lease{PeerID: n.self, Run: n.cfg.Run, PID: os.Getpid(), Format: state.Format}, n.cfg.Timing.Lease)
}
