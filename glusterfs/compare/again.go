package compare

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// LookAgain tells a lasting difference from a change that was under way: the bricks are
// read one by one, so both look the same at first. Each row of seen has what the bricks
// said of one thing. After the pause, look reads the same rows again, and LookAgain
// returns the indexes of those that have not changed.
func LookAgain[Row ~[]Cell, Cell comparable](
	ctx context.Context, pause time.Duration, seen []Row, look func() ([]Row, error),
) (unchanged []int, _ error) {
	if !wake.After(ctx, pause) {
		return nil, ctx.Err()
	}
	again, err := look()
	if err != nil {
		return nil, err
	}
	for i, row := range seen {
		if slices.Equal(row, again[i]) {
			unchanged = append(unchanged, i)
		}
	}
	return unchanged, nil
}
