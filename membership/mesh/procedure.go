package mesh

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

const (
	generationHeader = "X-Bricklayer-Generation"
	// maxRequest bounds a call's request. Reports travel in answers.
	maxRequest = 1 << 20
)

// Procedure names a call between daemons, and fixes its types. Every
// procedure must be safe to repeat.
type Procedure[Request, Response any] string

// failure is the body of every answer other than 200.
type failure struct {
	Message string `json:"message"`
	// Class is the text of one of Config.ErrorClasses, or empty.
	Class string `json:"class,omitempty"`
	// Generation is the answering peer's.
	Generation uint64 `json:"generation"`

	status int
	class  error
}

func (f *failure) Error() string { return f.Message }
func (f *failure) Unwrap() error { return f.class }

// Unserved reports whether a call failed because the peer's release lacks the procedure.
func Unserved(err error) bool {
	var f *failure
	return errors.As(err, &f) && f.status == http.StatusNotFound
}

// Serve makes the procedure available to the peers of the pool.
func (p Procedure[Request, Response]) Serve(m *Mesh, serve func(context.Context, Request) (Response, error)) {
	m.local[string(p)] = serve
	m.routes.HandleFunc("POST /"+string(p), func(w http.ResponseWriter, r *http.Request) {
		// Only probes cross generations. They are how the lower one learns.
		if status, err := m.authorize(r, string(p) == string(heartbeat)); err != nil {
			m.fail(w, status, err)
			return
		}
		answer(m, w, r, serve)
	})
}

func (m *Mesh) authorize(r *http.Request, anyGeneration bool) (int, error) {
	identify, ok := r.Context().Value(callerKey{}).(caller)
	if !ok {
		return http.StatusForbidden, identity.ErrStranger
	}
	holder, err := identify()
	switch {
	case err != nil:
		return http.StatusForbidden, err
	case m.cfg.Revoked(holder.Admission):
		return http.StatusGone, errors.New("the caller was removed from the pool")
	case !anyGeneration && r.Header.Get(generationHeader) != strconv.FormatUint(m.cfg.Generation, 10):
		return http.StatusConflict, errors.New("the peers are in different generations of the pool")
	}
	return 0, nil
}

// answer serves a caller that has proved who it is.
func answer[Request, Response any](
	m *Mesh, w http.ResponseWriter, r *http.Request, serve func(context.Context, Request) (Response, error),
) {
	accept.Prove(accept.ConnOf(r))
	var request Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&request); err != nil {
		m.fail(w, http.StatusBadRequest, err)
		return
	}
	response, err := traced(m, r, serve, request)
	if err != nil {
		m.fail(w, http.StatusInternalServerError, err)
		return
	}
	// The caller notices an answer that did not arrive.
	_ = json.NewEncoder(w).Encode(response)
}

func (m *Mesh) fail(w http.ResponseWriter, status int, err error) {
	f := failure{Message: err.Error(), Generation: m.cfg.Generation}
	for _, class := range m.cfg.ErrorClasses {
		if errors.Is(err, class) {
			f.Class = class.Error()
		}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(f)
}

// Call runs the procedure on a peer, which may be this one. It fails with
// ErrUnreachable at once if the probes have given the peer up, and as soon as
// they do so.
func (p Procedure[Request, Response]) Call(ctx context.Context, m *Mesh, peer uuid.UUID, request Request) (Response, error) {
	if serve, ok := m.local[string(p)].(func(context.Context, Request) (Response, error)); ok && peer == m.cfg.Self {
		return serve(ctx, request)
	}
	var response Response
	route, ok := m.route(peer)
	if !ok {
		return response, ErrUnreachable
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(route.reachable, func() { cancel(ErrUnreachable) })()

	err := m.post(ctx, route.client, route.address, string(p), request, &response)
	var answered *failure
	switch {
	case err == nil || errors.As(err, &answered):
		return response, err
	case ctx.Err() != nil:
		return response, context.Cause(ctx)
	}
	// Probe now, so that whoever plans next knows what this call found.
	m.Probe(ctx, peer, false)
	return response, fmt.Errorf("%w: %w", ErrUnreachable, err)
}

func (m *Mesh) post(ctx context.Context, client *http.Client, address, name string, request, response any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+"/"+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set(generationHeader, strconv.FormatUint(m.cfg.Generation, 10))
	trace.From(ctx).Send(req.Header)
	// This lets net/http try again when an idle connection proves dead.
	req.Header["Idempotency-Key"] = nil
	resp, err := client.Do(req)
	if err != nil {
		// The outer error only repeats the URL.
		return errors.Unwrap(err)
	}
	defer func() {
		// A connection is used again only if its answer was read to the end.
		_, _ = io.CopyN(io.Discard, resp.Body, maxRequest)
		_ = resp.Body.Close()
	}()

	if resp.StatusCode == http.StatusOK {
		return json.NewDecoder(resp.Body).Decode(response)
	}
	f := &failure{status: resp.StatusCode}
	if json.NewDecoder(resp.Body).Decode(f) != nil {
		f.Message = "the peer answered " + resp.Status
	}
	for _, class := range m.cfg.ErrorClasses {
		if f.Class == class.Error() {
			f.class = class
		}
	}
	return f
}
