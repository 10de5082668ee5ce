package rpc

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// firstLine makes a connection's first volfile differ from the next.
	firstLine = "# This volfile is about to be fetched again.\n"
	// primeDelay is ample for a process to start its first graph, or to fetch again.
	primeDelay = 2 * time.Second
)

// prime answers a remote caller's first fetch, and has it fetch again. A mount of a
// subdirectory that has read only one volfile gives up when any brick lacks the
// directory, as one that awaits a heal may. Once it has read a second, it tries that
// brick again every 3 s. No request shows whether a mount is of a subdirectory, and
// the second text changes no option and no graph.
func (c *session) prime(ctx context.Context, first call, name, text, extras string) error {
	c.primed = true
	answer := encodeReply(first.xid, statusSuccess, fetchResults(firstLine+text, extras))
	if !surelyAMount(name) {
		// libgfapi would start two graphs if it got the texts at once.
		time.AfterFunc(primeDelay, func() { wake.Nudge(c.changed) })
		return c.send(answer)
	}
	// A mount applies one at a time, in either order. It gets both in one write, so that
	// no delay of this daemon or the network lets it reach a brick between them.
	if err := c.send(fetchAgain()); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(primeDelay):
		return c.send(answer)
	case next := <-c.fetches:
		if next.program == first.program && next.procedure == first.procedure && bytes.Equal(next.args, first.args) {
			// The mount's threads would add two lists of servers to its own with no lock.
			err := c.send(append(answer, encodeReply(next.xid, statusSuccess, fetchResults(text, ""))...))
			// If the volume has changed since the text was made, a third fetch follows.
			// Its answer must not come so soon that the mount applies it before these.
			wake.After(ctx, answerGap)
			return err
		}
		if err := c.send(answer); err != nil {
			return err
		}
		return c.answer(ctx, next)
	}
}

// surelyAMount judges a caller by the volume's name, which libgfapi does not let start
// with a slash. Nothing else in their calls differs.
func surelyAMount(name string) bool { return strings.HasPrefix(name, "/") }
