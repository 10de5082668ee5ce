package rest

import (
	"context"
	"time"
)

const (
	// readLimit is how long a read may take, and readBudget how long after
	// its arrival it stops waiting for peers.
	readLimit  = 2 * time.Second
	readBudget = 1700 * time.Millisecond
	// reportLimit is how long the peers have to report, and leastReportLimit
	// the least in which a busy one can be told from one that hangs.
	reportLimit      = time.Second
	leastReportLimit = 250 * time.Millisecond
)

type arrivalKey struct{}

// WithArrival notes when a read arrived.
func WithArrival(ctx context.Context, at time.Time) context.Context {
	return context.WithValue(ctx, arrivalKey{}, at)
}

// ForReports bounds a request's wait for the peers' reports. A read that has
// waited out an election gives them only what is left of its time.
func ForReports(ctx context.Context) (context.Context, context.CancelFunc) {
	var spent time.Duration
	if at, ok := ctx.Value(arrivalKey{}).(time.Time); ok {
		spent = time.Since(at)
	}
	return context.WithTimeout(ctx, reportLimitAfter(spent))
}

func reportLimitAfter(spent time.Duration) time.Duration {
	if spent+leastReportLimit < readLimit {
		return min(max(readBudget-spent, leastReportLimit), reportLimit)
	}
	// The read is late in any case, so it had better be right.
	return reportLimit
}
