package process

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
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

// hook is how far a brick is from being free of those lists. Sharing.mu guards it.
type hook struct {
	// sent is the last volfile that the process fetched for the brick.
	sent rpc.Digest
	// rounds is how many fetches of the anchor are still due, and next is when
	// one counts again.
	rounds int
	next   time.Time
}

// send notes a volfile that is on its way to the process. Sharing.mu must be held.
func (st *seat) send(text string, err error) (string, error) {
	if digest := rpc.DigestOf(text); err == nil && digest != st.hook.sent {
		st.hook.sent = digest
		st.awaitRounds(unhookRounds)
	}
	return text, err
}

// awaitRounds is called with Sharing.mu held.
func (st *seat) awaitRounds(rounds int) {
	p := st.process
	if !p.hooks {
		return
	}
	st.hook.rounds, st.hook.next = rounds, time.Now().Add(unhookPause)
	if rounds > 0 {
		time.AfterFunc(unhookPause, func() { p.sharing.announce(p.id) })
	}
}

// RefreshAnchor returns the volfile for a running shared process that asks for its
// own again, or rpc.ErrNotFound if it is to keep the one that it has.
func (s *Sharing) RefreshAnchor(process uuid.UUID) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[process]
	if p == nil {
		return "", rpc.ErrNotFound
	}
	due := false
	for _, st := range p.seats {
		if st.hook.rounds > 0 && !time.Now().Before(st.hook.next) {
			st.awaitRounds(st.hook.rounds - 1)
			due = due || st.hook.rounds > 0
		}
	}
	if !due {
		return "", rpc.ErrNotFound
	}
	return volfile.Unhooking(process, uuid.New(), p.settings())
}

// awaitUnhooked waits until the brick can be detached with no harm to the others.
// A process that fetches no volfile must still give the brick up, so the wait ends.
func (st *seat) awaitUnhooked(ctx context.Context) {
	p := st.process
	ctx, cancel := context.WithTimeout(ctx, releasePatience)
	defer cancel()
	for {
		var rounds int
		if p.locked(func() { rounds = st.hook.rounds }); rounds == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-st.done:
			return
		case <-time.After(unhookPause):
		}
	}
}
