package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
)

// ErrOutcomeUnknown marks a change that was sent but got no usable answer. The
// daemon may or may not have made it.
var ErrOutcomeUnknown = errors.New("the change may or may not have been made")

// ErrInvalidName marks a name that cannot be part of a URL's path. Nothing was sent.
var ErrInvalidName = errors.New("invalid name")

// Error is an answer with another status than the call's one for success.
type Error struct {
	// Status is the HTTP status.
	Status int
	// Message is the daemon's own text, with nothing added.
	Message string
	// RequestID finds the request in the log of the daemon at Endpoint.
	RequestID string
	Endpoint  string
}

func (e *Error) Error() string { return e.Message }

// StatusOf returns the HTTP status of the *Error in err, or 0 if there is none.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// UnreachableError reports that no endpoint answered, and that no change was sent.
type UnreachableError struct {
	// Causes has one error for each endpoint, which it names.
	Causes []error
}

func (e *UnreachableError) Error() string {
	causes := make([]string, len(e.Causes))
	for i, cause := range e.Causes {
		causes[i] = cause.Error()
	}
	return "cannot connect to " + strings.Join(causes, "; nor to ")
}

// Unwrap returns the causes.
func (e *UnreachableError) Unwrap() []error { return e.Causes }

func readError(endpoint string, resp *http.Response) *Error {
	const maxBody = 1 << 20
	// A body that is cut short is described as far as it came.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	return &Error{
		Status:    resp.StatusCode,
		Message:   errorMessage(resp.Status, body),
		RequestID: resp.Header.Get(api.HeaderRequestID),
		Endpoint:  endpoint,
	}
}

func errorMessage(status string, body []byte) string {
	var parsed api.ErrorResponse
	if json.Unmarshal(body, &parsed) != nil || len(parsed.Errors) == 0 {
		// Something other than a daemon answered, such as a proxy.
		if text := strings.TrimSpace(string(body)); text != "" {
			return fmt.Sprintf("unexpected answer %s: %.200q", status, text)
		}
		return "unexpected answer " + status
	}
	messages := make([]string, len(parsed.Errors))
	for i, e := range parsed.Errors {
		messages[i] = e.Message
		if e.Code == api.ErrorStepFailed {
			messages[i] = fmt.Sprintf("step %s failed on peer %s: %s", e.Fields["step"], e.Fields["peer-id"], e.Fields["error"])
		}
	}
	return strings.Join(messages, "; ")
}
