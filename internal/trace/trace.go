// Package trace carries the id of a REST request to the work that it causes, on
// this peer and on the others, so that one search of the logs finds it all.
package trace

import (
	"context"
	"net/http"

	"github.com/sirupsen/logrus"
)

// Field is the key of the request's id in a log line.
const Field = "request"

const (
	idHeader     = "X-Bricklayer-Request"
	changeHeader = "X-Bricklayer-Change"
)

// Request names a REST request. It is zero for work that none caused.
type Request struct {
	ID string
	// Change is set unless the request only reads.
	Change bool
}

type key struct{}

// With returns the context of work that r causes.
func With(ctx context.Context, r Request) context.Context { return context.WithValue(ctx, key{}, r) }

// From undoes With.
func From(ctx context.Context) Request {
	r, _ := ctx.Value(key{}).(Request)
	return r
}

// Level is that of the request's routine log lines. Reads are too many for Info.
func (r Request) Level() logrus.Level {
	if r.Change {
		return logrus.InfoLevel
	}
	return logrus.DebugLevel
}

// Send names the request in a call to another peer.
func (r Request) Send(h http.Header) {
	if r.ID != "" {
		h.Set(idHeader, r.ID)
	}
	if r.Change {
		h.Set(changeHeader, "true")
	}
}

// Receive undoes Send.
func Receive(h http.Header) Request {
	return Request{ID: h.Get(idHeader), Change: h.Get(changeHeader) != ""}
}
