package brick

import (
	"context"
	"time"

	"github.com/google/uuid"
)

// lockBrick waits until nothing else works on a brick's storage.
func (m *Manager) lockBrick(ctx context.Context, id uuid.UUID) (release func(), err error) {
	mine := make(chan struct{})
	for {
		held, taken := m.locks.LoadOrStore(id, mine)
		if !taken {
			return func() {
				m.locks.Delete(id)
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

func (m *Manager) lockAndReconcile(ctx context.Context, id uuid.UUID) time.Duration {
	release, err := m.lockBrick(ctx, id)
	if err != nil {
		return 0
	}
	defer release()
	return m.reconcile(ctx, id)
}
