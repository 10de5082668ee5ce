package membership

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// retryDelay is the longest wait between attempts at a step that failed.
const retryDelay = 200 * time.Millisecond

// each calls pass at once, and again whenever the pool's own records, a peer or
// the leader have changed, and within the wait that it returned: the engine's
// graces run out with no event. It ends with ctx or when pass is done.
func (n *Node) each(ctx context.Context, pass func() (wait time.Duration, done bool)) error {
	for {
		records, peers, leader := n.store.PoolChanged(), n.mesh.Changed(), n.member.leaderChanged()
		wait, done := pass()
		if done {
			return nil
		}
		select {
		case <-records:
		case <-peers:
		case <-leader:
		case <-time.After(wake.UntilBeat(wait)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// await returns once cond holds.
func (n *Node) await(ctx context.Context, cond func() bool) error {
	return n.each(ctx, func() (time.Duration, bool) { return retryDelay, cond() })
}

// complaint logs a loop's failure once, however often it is retried.
type complaint struct {
	log  logrus.FieldLogger
	last string
}

// note reports whether err is a failure.
func (c *complaint) note(ctx context.Context, what string, err error) bool {
	if err == nil {
		c.last = ""
		return false
	}
	if text := what + ": " + err.Error(); text != c.last && ctx.Err() == nil {
		c.last = text
		c.log.WithError(err).Warn("cannot " + what + " yet")
	}
	return true
}
