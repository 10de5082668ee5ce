package space

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// callTime is far longer than a brick takes between a file's name and its handle,
// whether it makes or removes them.
const callTime = time.Second

// restoreHandles fails only if another try can do better. A damaged brick must
// not keep its gap, which would keep it from being replaced.
func restoreHandles(ctx context.Context, brick string, wanted func() bool, log logrus.FieldLogger) error {
	missing, damage := ondisk.FindMissingHandles(brick, wanted)
	if errors.Is(damage, ondisk.ErrUnwanted) {
		return damage
	}
	if len(missing) > 0 {
		wake.After(ctx, callTime)
	}
	for _, file := range missing {
		if !wanted() {
			return ondisk.ErrUnwanted
		}
		if err := file.Restore(brick); outOfRoom(err) {
			return err
		} else if damage == nil {
			damage = err
		}
	}
	if damage != nil {
		log.WithError(damage).Warn("cannot check that every file of the brick has its handle; check its disk")
	}
	return nil
}
