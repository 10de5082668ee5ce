// Package rest holds what the plugins' HTTP handlers share: routes, JSON
// bodies and GlusterD2's error shape.
package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Handler serves one request. It writes nothing if it returns an error.
type Handler func(w http.ResponseWriter, r *http.Request) error

// Route is one method on one path, in gorilla/mux's notation.
type Route struct {
	Name        string
	Description string
	Method      string
	Path        string
	Handler     Handler
	Access      Access
}

// Error is a failure that knows its HTTP status. Any other error from a
// handler is a 400 if the pool refused the request, a 503 if the store or a
// lack of time caused it, and a 500 otherwise.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error. Its message should name the cause and the way out.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns a 400.
func Invalid(format string, args ...any) error { return Errorf(http.StatusBadRequest, format, args...) }

// Reply sends body as JSON. A nil body sends the status alone.
func Reply(w http.ResponseWriter, status int, body any) error {
	if body == nil {
		w.WriteHeader(status)
		return nil
	}
	raw, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(status)
	// A caller that has gone cannot be told that it missed the answer.
	_, _ = w.Write(append(raw, '\n'))
	return nil
}

// StatusOf returns the status that err carries, or 0.
func StatusOf(err error) int {
	var e *Error
	if errors.As(err, &e) {
		return e.Status
	}
	return 0
}

// Fail sends a message in GlusterD2's error shape.
func Fail(w http.ResponseWriter, status int, message string) {
	_ = Reply(w, status, api.ErrorResponse{Errors: []api.ErrorEntry{{Code: api.ErrorGeneric, Message: message}}})
}

// MarkStale says, if stale is set, that the answer comes from the last known
// state. Call it before any reply, an error included.
func MarkStale(w http.ResponseWriter, stale bool) {
	if stale {
		w.Header().Set(api.HeaderStale, "true")
	}
}
