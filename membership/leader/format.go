package leader

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/store"
)

// RaiseFormat is a Step's Do that raises the pool's format once every peer keeps a higher one.
func RaiseFormat(records *store.Store) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		if !store.NewChange(records.Snapshot()).RaiseFormat() {
			return false, nil
		}
		_, err := records.Update(ctx, func(c *store.Change) error {
			c.RaiseFormat()
			return nil
		})
		return true, err
	}
}
