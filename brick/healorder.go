package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// attachTimeout outlasts the 3 s after which the self-heal daemon retries a
// brick, so that an order can follow at once on a volume's start.
const attachTimeout = 5 * time.Second

// Heal has the self-heal daemon crawl this peer's bricks of a volume. It does
// not wait for the crawl.
func (m *Manager) Heal(ctx context.Context, order wire.HealOrder) error {
	giveUp := time.After(attachTimeout)
	for {
		err := m.healer.startHeal(ctx, order)
		if err == nil || errors.Is(err, heal.ErrHeld) {
			return err
		}
		m.healer.review()
		select {
		case <-time.After(controller.DefaultBackoff().First):
		case <-giveUp:
			return err
		case <-ctx.Done():
			return err
		}
	}
}

// Identify returns the query's files, with what the brick's directory adds.
func (m *Manager) Identify(ctx context.Context, q wire.FileQuery) ([]wire.File, error) {
	b, ok := m.local.Store.Snapshot().Brick(m.local.Ref(q.Brick.ID))
	if !ok {
		return nil, fmt.Errorf("this peer has no brick %s", q.Brick.ID)
	}
	files := make([]wire.File, len(q.Files))
	for i, f := range q.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		files[i] = heal.Identify(b.Path, f)
		if q.Marks && files[i].GFID != uuid.Nil {
			var err error
			if files[i].Marks, err = heal.MarksOf(b.Path, files[i].GFID); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}
