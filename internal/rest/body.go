package rest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	// MaxBody is the size of the largest request body.
	MaxBody = 1 << 20
	// ReadTimeout is how long the server gives a whole request to arrive.
	ReadTimeout = 30 * time.Second
	// maxDepth bounds the nesting of a body's objects and lists.
	maxDepth = 32
)

// readBody returns a body that is within the limits.
func readBody(r *http.Request) ([]byte, error) {
	tooLarge := Errorf(http.StatusRequestEntityTooLarge, "the request body is over the limit of %d bytes", MaxBody)
	if r.ContentLength > MaxBody {
		return nil, tooLarge
	}
	raw, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, Errorf(http.StatusRequestTimeout, "the request did not arrive within the limit of %s. Nothing was changed; send it again",
			ReadTimeout)
	case err != nil:
		return nil, Invalid("the request body cannot be read: %v", err)
	case len(raw) > MaxBody:
		return nil, tooLarge
	case depthOf(raw) > maxDepth:
		return nil, Invalid("the request body is nested deeper than the limit of %d levels", maxDepth)
	}
	return raw, nil
}

// depthOf measures the nesting of JSON text without parsing it.
func depthOf(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
