package rest

import "context"

type stoppingKey struct{}

// WithStopping gives requests a context that ends when their server begins to stop.
func WithStopping(ctx, stopping context.Context) context.Context {
	return context.WithValue(ctx, stoppingKey{}, stopping)
}

// UntilStopping is for a wait that the answer can do without. It ends when the
// server begins to stop, so that the request is answered and not cut off.
func UntilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stopping, ok := ctx.Value(stoppingKey{}).(context.Context)
	if !ok {
		return ctx, cancel
	}
	release := context.AfterFunc(stopping, cancel)
	return ctx, func() { release(); cancel() }
}
