package brick

import (
	"context"
	"time"

	"github.com/google/uuid"
)

// takeTurn waits until nothing else works on a brick's storage.
func (m *Manager) takeTurn(ctx context.Context, id uuid.UUID) (release func(), err error) {
	mine := make(chan struct{})
	for {
		held, taken := m.turns.LoadOrStore(id, mine)
		if !taken {
			return func() {
				m.turns.Delete(id)
				close(mine)
			}, nil
		}
		select {
		case <-held.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (m *Manager) passInTurn(ctx context.Context, id uuid.UUID) time.Duration {
	release, err := m.takeTurn(ctx, id)
	if err != nil {
		return 0
	}
	defer release()
	return m.pass(ctx, id)
}
