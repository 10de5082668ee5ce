package advertise

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
)

// By these calls a peer learns how the others see it.
const (
	callBack mesh.Procedure[callBackRequest, bool] = "call-back"
	lookUp   mesh.Procedure[string, []netip.Addr]  = "look-up"
)

const (
	// maxAsked bounds the peers that are asked.
	maxAsked = 4
	// askTimeout is for a peer to try, and to answer.
	askTimeout = 10 * time.Second
)

// callBackRequest asks whether one run of a daemon answers at a peer address.
type callBackRequest struct {
	Peer    uuid.UUID `json:"peer"`
	Run     uuid.UUID `json:"run"`
	Address string    `json:"address"`
}

func (t *Tracker) answerCallBack(ctx context.Context, r callBackRequest) (bool, error) {
	beat, err := t.cfg.Mesh.ProbeAt(ctx, r.Peer, r.Address)
	return err == nil && beat.Run == r.Run, nil
}

// reach has other peers try this one at a peer address.
func (t *Tracker) reach(ctx context.Context, address string) Reach {
	request := callBackRequest{Peer: t.cfg.Self, Run: t.cfg.Run, Address: address}
	answers, failures := askOthers(ctx, t.cfg.Mesh, t.cfg.Self, callBack, request)
	switch {
	case len(answers) == 0 && !t.testsItself(failures):
		return Unknown
	case len(answers) == 0:
		if reached, _ := t.answerCallBack(ctx, request); reached {
			return Itself
		}
		return None
	case !slices.Contains(answers, true):
		return None
	case slices.Contains(answers, false):
		return Some
	}
	return All
}

// testsItself reports whether to wait for no answer, after a call that got none: the peers
// that were asked are too old to give one, or none is up and the pool works without them.
func (t *Tracker) testsItself(failures []error) bool {
	if len(failures) > 0 {
		return !slices.ContainsFunc(failures, func(err error) bool { return !mesh.Unserved(err) })
	}
	seats := t.cfg.Store.Snapshot().Seats()
	return len(t.cfg.Mesh.Statuses()) <= 1 || (len(seats) == 1 && seats[0].PeerID == t.cfg.Self)
}

// lookupElsewhere returns the addresses that other peers find for a name.
func (t *Tracker) lookupElsewhere(ctx context.Context, name string) []netip.Addr {
	answers, _ := askOthers(ctx, t.cfg.Mesh, t.cfg.Self, lookUp, name)
	return slices.Concat(answers...)
}

// askOthers calls a few of the peers that this one reaches.
func askOthers[Request, Response any](
	ctx context.Context, m *mesh.Mesh, self uuid.UUID, procedure mesh.Procedure[Request, Response], request Request,
) (answers []Response, failures []error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var (
		mu     sync.Mutex
		asking sync.WaitGroup
		asked  int
	)
	for id, seen := range m.Statuses() {
		if id == self || !seen.Reachable || asked == maxAsked {
			continue
		}
		asked++
		asking.Go(func() {
			answer, err := procedure.Call(ctx, m, id, request)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, err)
				return
			}
			answers = append(answers, answer)
		})
	}
	asking.Wait()
	return answers, failures
}
