package controller

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Source wakes a controller's keys until ctx ends.
type Source[K comparable] func(ctx context.Context, c *Controller[K])

// Only is the key of a controller that has one.
type Only = struct{}

// OnRecords wakes the keys that changed records concern. The first call of keys
// sees every record as new. It is also called, with no events, when quorum changes.
func OnRecords[K comparable](s *store.Store, keys func(*store.Snapshot, []store.Event) []K) Source[K] {
	return func(ctx context.Context, c *Controller[K]) {
		Watch(ctx, s, func(snap *store.Snapshot, events []store.Event) {
			for _, key := range keys(snap, events) {
				c.Wake(key, Background)
			}
			c.Recheck()
		})
	}
}

// Watch hands over each batch of changed records until ctx ends, as OnRecords does.
// It is for a source that sets priorities, or wakes several controllers.
func Watch(ctx context.Context, s *store.Store, changed func(*store.Snapshot, []store.Event)) {
	sub := s.Subscribe()
	defer sub.Close()
	for {
		select {
		case <-sub.Ready():
			changed(sub.Take())
		case <-ctx.Done():
			return
		}
	}
}

// OnChange wakes a key at the start, and whenever a channel that next returned is
// closed or delivers. next is called before each wake, so no change is missed.
func OnChange[K comparable](next func() <-chan struct{}, key K) Source[K] {
	return func(ctx context.Context, c *Controller[K]) {
		for {
			changed := next()
			c.Wake(key, Background)
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

// Every wakes the keys that a look returns, once a period. It is for causes that no
// watch shows, such as a grace that runs out, and for slow passes that are a safety net.
func Every[K comparable](period time.Duration, look func(context.Context) []K) Source[K] {
	return func(ctx context.Context, c *Controller[K]) {
		for wake.After(ctx, wake.UntilBeat(period)) {
			for _, key := range look(ctx) {
				c.Wake(key, Background)
			}
		}
	}
}
