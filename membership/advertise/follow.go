package advertise

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// PollInterval spaces the looks at the machine's addresses while this peer's works.
	PollInterval = 10 * time.Second
	// unreachedInterval spaces them while it may not.
	unreachedInterval = 500 * time.Millisecond
)

// Run follows the machine's addresses and the peer's name until ctx ends. It needs no quorum.
func (t *Tracker) Run(ctx context.Context) {
	controller.New(controller.Config[controller.Only]{
		Name: "addresses", Reconcile: t.reconcile, Sources: t.cfg.View.Sources(), Metrics: t.cfg.Metrics,
	}).Run(ctx)
}

func (t *Tracker) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	if t.cfg.Lifetime.Cause() != nil {
		return controller.Result{}, nil
	}
	s := t.situation()
	now := look{Situation: s, heard: t.hearsAnother(), at: time.Now()}
	if now.repeats(t.last) {
		return controller.Result{After: wake.UntilBeat(now.poll())}, nil
	}
	t.last = now
	before := t.Presence()
	// A copy can have started while the peer itself was down.
	if !s.Machine.Has(s.Told) {
		if err := t.cfg.Mesh.CheckDuplicate(ctx, t.cfg.Run, before.PeerAddress); err != nil {
			t.cfg.Lifetime.End(err)
			return controller.Result{}, nil
		}
	}
	var err error
	if t.cfg.Settings.Fixed() == "" {
		err = t.followMachine(ctx, s)
	}
	t.followName(ctx)
	if t.Presence() != before {
		t.cfg.Mesh.Announce()
	}
	return controller.Result{After: wake.UntilBeat(look{Situation: t.situation()}.poll())}, err
}

// followMachine moves the peer to where the others reach it, if they do not where it is.
func (t *Tracker) followMachine(ctx context.Context, s Situation) error {
	next, unreached := s.Next(func(host string) Reach { return t.reach(ctx, t.PresenceAt(host).PeerAddress) })
	err := t.move(s.Hosts, next)
	if t.logged.IsNew(err) && ctx.Err() == nil {
		t.cfg.Log.WithError(err).Warn("cannot save this peer's address yet")
	}
	if !unreached {
		t.unreachedSince = time.Time{}
	} else if t.unreachedSince.IsZero() {
		t.unreachedSince = time.Now()
	}
	return err
}

// followName looks up the name, if any, that clients would be told.
func (t *Tracker) followName(ctx context.Context) {
	hosts, six := t.get()
	name := t.PresenceAt(hosts.Told).Host()
	if !address.IsName(name) {
		return
	}
	resolved, err := address.Lookup(ctx, name)
	// On Debian a machine's own name is a loopback address, to itself alone.
	if err == nil && slices.ContainsFunc(resolved, netip.Addr.IsLoopback) {
		resolved = t.lookupElsewhere(ctx, name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.six = IPv6For(resolved, six)
}

// look is what one run of reconcile began with.
type look struct {
	Situation
	// heard is set if another peer answers.
	heard bool
	at    time.Time
}

func (l look) poll() time.Duration {
	if l.Unreached > 0 || (address.IsLoopback(l.Told) && l.Told != l.Home) {
		return unreachedInterval
	}
	return PollInterval
}

// repeats reports whether a look comes too soon after one of the same. News of any peer
// wakes every peer, and each would otherwise have others connect to it.
func (l look) repeats(last look) bool {
	return l.Hosts == last.Hosts && l.Lone == last.Lone && l.Untried == last.Untried && l.heard == last.heard &&
		slices.Equal(l.Machine, last.Machine) && l.at.Truncate(l.poll()).Equal(last.at.Truncate(l.poll()))
}

func (t *Tracker) hearsAnother() bool {
	for id, seen := range t.cfg.Mesh.Statuses() {
		if id != t.cfg.Self && seen.Reachable {
			return true
		}
	}
	return false
}

func (t *Tracker) situation() Situation {
	snap := t.cfg.Store.Snapshot()
	s := Situation{Machine: address.Here(), Grace: t.cfg.Grace}
	s.Hosts, _ = t.get()
	// The probes also know the peers of a pool whose store this one has yet to reach.
	s.Lone = len(t.cfg.Mesh.Statuses()) <= 1
	s.Untried = len(snap.Peers()) == 1 && len(snap.Joiners()) > 0
	if !t.unreachedSince.IsZero() {
		s.Unreached = time.Since(t.unreachedSince)
	}
	return s
}
