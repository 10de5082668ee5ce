package store

import (
	"context"
	"errors"
	"slices"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
)

// Limits on the updates that share a commit. They fit an etcd at its defaults,
// so sharing is never why a change is refused. A larger update goes alone.
const (
	sharedGuards = 120
	sharedBytes  = 1 << 20
)

// update is one call of Update, as the committer sees it. The plan runs on the
// caller's goroutine, so it cannot outlive the call or panic in another's.
type update struct {
	// request is the id of the REST request behind it, if any.
	request string
	// client names the caller to the crash points.
	client string
	// offers takes a change to plan on, and planned says whether to commit it.
	offers  chan *Change
	planned chan bool
	done    chan outcome
	// left is closed once the call has returned.
	left chan struct{}
}

type outcome struct {
	snapshot *Snapshot
	err      error
}

// Update commits what plan writes, all or nothing, and returns a snapshot that
// shows it. plan sees every change acknowledged before the call. It runs
// again after a conflict, so it must have no other lasting effect. If it
// fails or writes nothing, nothing is sent.
//
// Updates that come while a commit is under way share the next one, each
// planned on top of those before it. So plan must not wait for anything.
//
// An error is plan's own, that of ctx before anything was sent, ErrNoQuorum,
// ErrFull or ErrUnknownOutcome.
func (s *Store) Update(ctx context.Context, plan func(*Change) error) (*Snapshot, error) {
	if _, err := s.Sync(ctx); err != nil {
		return nil, err
	}
	u := &update{
		request: trace.From(ctx).ID, client: crash.Client(),
		offers: make(chan *Change), planned: make(chan bool, 1), done: make(chan outcome, 1), left: make(chan struct{}),
	}
	defer close(u.left)
	var refusal error
	writes := false
	unlessWritten := func(err error) error {
		if writes {
			return ErrUnknownOutcome
		}
		return err
	}
	for line := s.updates; ; {
		select {
		case line <- u:
			line = nil
		case c := <-u.offers:
			if refusal = ctx.Err(); refusal == nil {
				refusal = plan(c)
			}
			writes = refusal == nil && !c.Empty()
			if writes {
				s.derive(c)
			}
			u.planned <- writes
		case o := <-u.done:
			if o.err == nil && refusal != nil {
				return nil, refusal
			}
			return o.snapshot, o.err
		case <-ctx.Done():
			return nil, unlessWritten(ctx.Err())
		case <-s.stopped:
			return nil, unlessWritten(ErrNoQuorum)
		}
	}
}

// AfterEachPlan has derive add to every change that is about to be committed, so that
// records which follow from others change with them. It is bound by the rules for a
// plan. Call this once, before any Update.
func (s *Store) AfterEachPlan(derive func(*Change)) { s.afterPlan = derive }

func (s *Store) derive(c *Change) {
	if s.afterPlan != nil {
		s.afterPlan(c)
	}
}

// offer has the update planned on c, and reports whether c is to be committed.
func (u *update) offer(c *Change) bool {
	select {
	case u.offers <- c:
	case <-u.left:
		return false
	}
	select {
	case writes := <-u.planned:
		return writes
	case <-u.left:
		return false
	}
}

func finish(updates []*update, snap *Snapshot, err error) {
	for _, u := range updates {
		u.done <- outcome{snap, err}
	}
}

// group is updates that were planned one on top of another.
type group struct {
	change *Change
	// writers are in change. readers wrote nothing, but saw some of it, so
	// what they found holds only if it commits. rest did not fit.
	writers, readers, rest []*update
	// clients has the client of each writer.
	clients []string
}

// planGroup answers at once those that write nothing and saw only snap.
func planGroup(snap *Snapshot, waiting []*update) group {
	g := group{change: NewChange(snap)}
	bytes := 0
	for i, u := range waiting {
		c := NewChange(g.change.Snapshot)
		switch writes := u.offer(c); {
		case !writes && g.change.Empty():
			u.done <- outcome{snapshot: snap}
		case !writes:
			g.readers = append(g.readers, u)
		default:
			if len(waiting) > 1 {
				bytes += c.bytes()
			}
			if !g.change.Empty() && (g.change.guardsWith(c) > sharedGuards || bytes > sharedBytes) {
				g.rest = waiting[i:]
				return g
			}
			g.change.add(c, u.request)
			g.writers, g.clients = append(g.writers, u), append(g.clients, u.client)
		}
	}
	return g
}

// committer makes a Store's commits, one at a time.
type committer struct {
	*Store
	waiting []*update
	// commits counts those begun, and picks the slot for the next receipt.
	commits int
	// lapsed holds the revision of each ticket that was waited for in vain.
	lapsed map[string]int64
}

func (s *Store) commitUpdates(ctx context.Context) {
	defer close(s.stopped)
	c := &committer{Store: s, lapsed: map[string]int64{}}
	for ctx.Err() == nil {
		if len(c.waiting) > 0 {
			c.commitGroup(ctx)
			continue
		}
		select {
		case u := <-s.updates:
			c.waiting = append(c.waiting, u)
		case <-ctx.Done():
		}
	}
}

func (c *committer) takeWaiting() {
	for {
		select {
		case u := <-c.updates:
			c.waiting = append(c.waiting, u)
		default:
			return
		}
	}
}

// commitGroup sees the first of the waiting updates to their end.
func (c *committer) commitGroup(ctx context.Context) {
	since, losses := c.Snapshot().Revision, 0
	for {
		c.takeWaiting()
		// Otherwise each group would wait for a leader, one after another.
		if c.CutOff() || ctx.Err() != nil {
			finish(c.waiting, nil, ErrNoQuorum)
			c.waiting = nil
			return
		}
		g := planGroup(c.Snapshot(), c.waiting)
		c.waiting = slices.Concat(g.writers, g.readers, g.rest)
		if g.change.Empty() {
			c.dropTicket(ctx)
			return
		}
		if ahead, ok := c.ticketAhead(g.change, since); ok {
			c.awaitTicket(ctx, ahead)
			continue
		}
		// Most conflicts end with one more plan, and need no ticket.
		var priority *ticket
		if losses > 0 {
			priority = ticketFor(g.change, since)
		}
		snap, err := c.commit(ctx, g, priority)
		switch {
		case err == nil:
			finish(slices.Concat(g.writers, g.readers), snap, nil)
			c.waiting = g.rest
			return
		case !errors.Is(err, errConflict):
			finish(g.writers, nil, err)
			c.waiting = slices.Concat(g.readers, g.rest)
			return
		}
		losses++
		if _, err := c.Sync(ctx); err != nil {
			finish(c.waiting, nil, ErrNoQuorum)
			c.waiting = nil
			return
		}
	}
}
