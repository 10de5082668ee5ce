package compare

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The tests lie outside the package, because bricktest imports it.

func PartsFor(digests []wire.DirectoryDigest) int { return partsFor(digests) }

func EntriesOf(ctx context.Context, brick string, p wire.DirectoryPart) ([]wire.Entry, error) {
	return entriesOf(ctx, brick, p)
}

func UnprotectedEntries(ctx context.Context, brick string, limit int, timeout time.Duration) ([]wire.Name, bool, error) {
	return unprotectedEntries(ctx, brick, limit, timeout)
}
