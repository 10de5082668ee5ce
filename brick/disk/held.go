package disk

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// measureWait is how long a report waits for the walk of a brick, and
	// measureTimeout how long that goes on for the sake of a later one.
	measureWait, measureTimeout = time.Second, time.Minute
	// measureRest is the pause after a walk, as a multiple of the time that it took.
	measureRest = 20
	// measureKeep is the least pause after a walk that its report did not wait for.
	measureKeep = 5 * time.Minute
)

// usedBytes is what the last walk of a brick found. bytes is 0 if it failed.
type usedBytes struct {
	bytes uint64
	until time.Time
}

// restAfter is how long the result of a walk stands. A late one must last until
// the operator repeats the request, or it would be late again.
func restAfter(took time.Duration) time.Duration {
	if took > measureWait/2 {
		return max(measureRest*took, measureKeep)
	}
	return measureRest * took
}

// Held is what a copy of an explicit brick takes, or 0 if that is not known soon.
func (r *Reader) Held(ctx context.Context, b state.Brick, kind state.SubvolKind) uint64 {
	last := r.used.Get(b.ID)
	if time.Now().Before(last.until) {
		return last.bytes
	}
	walk := r.reads.DoChan("measure "+b.ID.String(), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), measureTimeout)
		defer cancel()
		began := time.Now()
		// The heal of a fragment may fill its holes.
		bytes, err := explicit.Held(ctx, b.Path, kind == state.Disperse)
		if err != nil {
			bytes = 0
		}
		r.used.Set(b.ID, usedBytes{bytes, time.Now().Add(restAfter(time.Since(began)))})
		return bytes, nil
	})
	select {
	case result := <-walk:
		return result.Val.(uint64)
	case <-time.After(measureWait):
	case <-ctx.Done():
	}
	return 0
}
