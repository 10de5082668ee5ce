package transaction

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/store"
)

// GlusterD2's clients wait 30 seconds for an answer.
const (
	// WorkTimeout is how long after its arrival a change stops waiting for
	// peers. It leaves time for a last commit within answerLimit.
	WorkTimeout = 20 * time.Second
	// AnswerTimeout is how long a change takes at most.
	AnswerTimeout = 25 * time.Second
	// pendingTimeout is how long a change waits for its volume's create or expansion.
	pendingTimeout = 12 * time.Second
)

// PendingError is a volume whose create or expansion was not finalized in time.
type PendingError struct{ Volume string }

func (e *PendingError) Error() string {
	return fmt.Sprintf("volume %s is still being created or expanded; repeat the request shortly", e.Volume)
}

var errPending = errors.New("the volume is pending")

// UpdateVolume is Store.Update, but first waits for any create or expansion of the
// name to be finalized.
func UpdateVolume(ctx context.Context, s *store.Store, name string, plan func(*store.Change) error) (*store.Snapshot, error) {
	limited, cancel := context.WithTimeout(ctx, pendingTimeout)
	defer cancel()
	final := func(snap *store.Snapshot) bool {
		v, _ := snap.Volume(name)
		return !v.Pending && v.Expansion == nil
	}
	for {
		snap, err := s.Update(ctx, func(c *store.Change) error {
			if !final(c.Snapshot) {
				return errPending
			}
			return plan(c)
		})
		if !errors.Is(err, errPending) {
			return snap, err
		}
		if _, err := s.Wait(limited, final); err != nil {
			return nil, &PendingError{Volume: name}
		}
	}
}
