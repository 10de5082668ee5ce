package client

import "context"

type staleKey struct{}

// OnStale returns a context under which a call runs notify, before it returns,
// if a peer without quorum answered from its last known state. Functions given
// to OnStale for a parent of ctx run as well.
func OnStale(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, staleKey{}, func() {
		notify()
		reportStale(ctx)
	})
}

func reportStale(ctx context.Context) {
	if notify, ok := ctx.Value(staleKey{}).(func()); ok {
		notify()
	}
}
