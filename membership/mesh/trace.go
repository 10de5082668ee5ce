package mesh

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/trace"
)

// traced serves a call as part of the REST request that caused it, if one did,
// and logs it under that request's id.
func traced[Request, Response any](
	m *Mesh, r *http.Request, serve func(context.Context, Request) (Response, error), request Request,
) (Response, error) {
	cause, began := trace.Receive(r.Header), time.Now()
	if cause.ID == "" {
		return serve(r.Context(), request)
	}
	response, err := serve(trace.With(r.Context(), cause), request)
	call, level := strings.TrimPrefix(r.URL.Path, "/"), cause.Level()
	if call == string(heartbeat) {
		// A request that waits for a peer may probe it many times.
		level = logrus.DebugLevel
	}
	entry := m.cfg.Log.WithFields(logrus.Fields{trace.Field: cause.ID, "call": call, "took": time.Since(began).Round(time.Millisecond)})
	if err != nil {
		entry.WithError(err).Log(level, "a peer's call failed")
	} else {
		entry.Log(level, "served a peer's call")
	}
	return response, err
}
