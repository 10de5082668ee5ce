package process

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

// A server of GlusterFS 11 hooks the option lists of its authentication modules
// to the brick whose volfile changed last. If that brick leaves, the lists are
// freed with it, and the next change of any brick crashes the process. A brick
// may also leave unasked. So each change is followed by one of the anchor, which
// hooks the lists to the server itself.

const (
	// unhookRounds counts the fetches of the anchor that follow a change. A process
	// confirms no volfile, and applies them on several threads in any order. So two
	// fetches get a new text, and the third shows that it has read those.
	unhookRounds = 3
	unhookPause  = 25 * time.Millisecond
)

// hook is how far a brick is from being free of those lists. Mux.mu guards it.
type hook struct {
	// sent is the last volfile that the process fetched for the brick.
	sent rpc.Digest
	// rounds is how many fetches of the anchor are still due, and next is when
	// one counts again.
	rounds int
	next   time.Time
}

// send notes a volfile that is on its way to the process. Mux.mu must be held.
func (a *attachment) send(text string, err error) (string, error) {
	if digest := rpc.DigestOf(text); err == nil && digest != a.hook.sent {
		a.hook.sent = digest
		a.awaitRounds(unhookRounds)
	}
	return text, err
}

// awaitRounds is called with Mux.mu held.
func (a *attachment) awaitRounds(rounds int) {
	p := a.process
	if !p.hooks {
		return
	}
	a.hook.rounds, a.hook.next = rounds, time.Now().Add(unhookPause)
	if rounds > 0 {
		time.AfterFunc(unhookPause, p.announce)
	}
}

// awaitUnhooked waits until the brick can be detached with no harm to the others.
// A process that fetches no volfile must still give the brick up, so the wait ends.
func (a *attachment) awaitUnhooked(ctx context.Context) {
	p := a.process
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	for {
		var rounds int
		p.locked(func() { rounds = a.hook.rounds })
		if rounds == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-a.done:
			return
		case <-time.After(unhookPause):
		}
	}
}
