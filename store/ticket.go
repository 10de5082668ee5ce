package store

import (
	"context"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ticketTimeout is how long a peer that may have died keeps its ticket.
const ticketTimeout = 500 * time.Millisecond

// ticket is left by a commit that has lost twice, and taken away by the one that
// wins. Peers that came later hold back what would make it lose again, so it
// loses at most once more to each. Only fairness rests on it, never safety.
type ticket struct {
	// Since is the revision at which the peer began to try.
	Since int64 `json:"since"`
	// Guarded holds the keys and prefixes on which its commit depends.
	Guarded []string `json:"guarded"`
}

func ticketFor(c *Change, since int64) *ticket {
	t := &ticket{Since: since, Guarded: slices.Clone(c.prefixes)}
	for key := range c.kept {
		// A record that the change makes is one of its own, or ends the race.
		if c.base.entry(key).revision != 0 {
			t.Guarded = append(t.Guarded, key)
		}
	}
	return t
}

func (t ticket) upsetBy(c *Change) bool {
	for _, guarded := range t.Guarded {
		if !strings.HasSuffix(guarded, "/") {
			if c.written[guarded] {
				return true
			}
			continue
		}
		for key := range c.written {
			if strings.HasPrefix(key, guarded) {
				return true
			}
		}
	}
	return false
}

func (s *Store) ticketKey() string { return tickets + s.cfg.Self.String() }

// ticketAhead finds the oldest ticket that a change, tried since a revision, must let pass.
func (c *committer) ticketAhead(change *Change, since int64) (ahead entry, found bool) {
	key := c.ticketKey()
	change.base.each(tickets, func(e entry) {
		t, ok := e.record.(ticket)
		earlier := t.Since < since || (t.Since == since && e.key < key)
		if ok && earlier && e.key != c.ticketKey() && c.lapsed[e.key] != e.revision && t.upsetBy(change) {
			ahead, found, since, key = e, true, t.Since, e.key
		}
	})
	return ahead, found
}

func (c *committer) awaitTicket(ctx context.Context, ahead entry) {
	limited, cancel := context.WithTimeout(ctx, ticketTimeout)
	defer cancel()
	if _, err := c.Wait(limited, func(snap *Snapshot) bool { return snap.entry(ahead.key).revision != ahead.revision }); err != nil {
		c.lapsed[ahead.key] = ahead.revision
		c.checkQuorum(ctx)
	}
}

// checkQuorum brings CutOff up to date after a wait that came to nothing. If
// quorum is gone, a commit on top of that wait would fail too late.
func (c *committer) checkQuorum(ctx context.Context) { _, _ = c.Sync(ctx) }

// dropTicket gives up a ticket for which nothing is left to commit.
func (c *committer) dropTicket(ctx context.Context) {
	if c.Snapshot().entry(c.ticketKey()).record == nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, resendAfter)
	defer cancel()
	if _, err := c.cfg.Client.Txn(limited).If(c.inEpoch()).Then(clientv3.OpDelete(c.root + c.ticketKey())).Commit(); err != nil {
		c.cfg.Log.WithError(err).Debug("the ticket is left to lapse")
		c.checkQuorum(ctx)
	}
}
