package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// contract holds a daemon's routes and answers against the OpenAPI document.
type contract struct {
	// routes is keyed by operation id.
	routes map[string]*routers.Route
	// unseen has each "OPERATION STATUS" of the document that no answer has had yet.
	unseen map[string]bool
}

// newContract is stricter than the document, which leaves later releases free
// to add keys to an answer.
func newContract(t *testing.T, document string) contract {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData([]byte(document))
	require.NoError(t, err)
	for _, s := range doc.Components.Schemas {
		if len(s.Value.Properties) > 0 {
			s.Value.AdditionalProperties.Has = new(false)
		}
	}
	c := contract{routes: map[string]*routers.Route{}, unseen: map[string]bool{}}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			c.routes[op.OperationID] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: op}
			for status := range op.Responses.Map() {
				if status != "default" {
					c.unseen[op.OperationID+" "+status] = true
				}
			}
		}
	}
	return c
}

// checkRoutes compares the document with the answer of GET /endpoints.
func (c contract) checkRoutes(served []api.Endpoint) error {
	described := map[string]bool{}
	for id, route := range c.routes {
		described[fmt.Sprintf("%s (%s %s)", id, route.Method, strings.TrimPrefix(route.Path, "/v1"))] = true
	}
	var errs []error
	for _, e := range served {
		route := fmt.Sprintf("%s (%s %s)", e.Name, e.Method, strings.ReplaceAll(e.Path, ":.+", ""))
		if !described[route] {
			errs = append(errs, fmt.Errorf("the document lacks %s", route))
		}
		delete(described, route)
	}
	for _, route := range slices.Sorted(maps.Keys(described)) {
		errs = append(errs, fmt.Errorf("the daemon lacks %s", route))
	}
	return errors.Join(errs...)
}

// target fills an operation's path with args, in order. One more is the query,
// and must have only keys that the operation describes.
func (c contract) target(t *testing.T, id string, args []any) string {
	t.Helper()
	route := c.routes[id]
	require.NotNil(t, route, "the document has no operation %s", id)
	path := regexp.MustCompile(`{\w+}`).ReplaceAllStringFunc(route.Path, func(string) string {
		arg := fmt.Sprint(args[0])
		args = args[1:]
		return strings.TrimPrefix(arg, "/")
	})
	if len(args) == 0 {
		return path
	}
	for pair := range strings.SplitSeq(fmt.Sprint(args[0]), "&") {
		key, _, _ := strings.Cut(pair, "=")
		require.NotNil(t, route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, key), "%s has no parameter %s", id, key)
	}
	return fmt.Sprint(path, "?", args[0])
}

func (c contract) checkRequest(id string, body []byte) error {
	described := c.routes[id].Operation.RequestBody
	if described == nil || len(body) == 0 {
		if len(body) > 0 || (described != nil && described.Value.Required) {
			return errors.New("the request and the document disagree on whether it has a body")
		}
		return nil
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return described.Value.Content.Get("application/json").Schema.Value.VisitJSON(value)
}

func (c contract) checkAnswer(ctx context.Context, id string, status int, header http.Header, body []byte) error {
	route := c.routes[id]
	if status < http.StatusBadRequest {
		described := route.Operation.Responses.Status(status)
		if described == nil {
			return fmt.Errorf("status %d is not described", status)
		}
		if len(described.Value.Content) == 0 && len(body) > 0 {
			return fmt.Errorf("no body is described, and the answer has %q", body)
		}
	}
	delete(c.unseen, id+" "+strconv.Itoa(status))
	return openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: &http.Request{Method: route.Method}, Route: route},
		Status:                 status, Header: header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func TestTheContractFindsEachKindOfDifference(t *testing.T) {
	c := newContract(t, api.OpenAPI())
	err := c.checkRoutes([]api.Endpoint{{Name: "Secret", Method: http.MethodGet, Path: "/secret"}})
	assert.ErrorContains(t, err, "the document lacks Secret (GET /secret)")
	assert.ErrorContains(t, err, "the daemon lacks Ping (GET /ping)")
	assert.Error(t, c.checkRequest("SetVoters", []byte(`{"cuont": 3}`)))
	assert.Error(t, c.checkRequest("SetVoters", nil))

	header := http.Header{"Content-Type": {"application/json"}}
	for _, test := range []struct {
		id         string
		status     int
		body, want string
	}{
		{"GetRollout", 200, `{"state": "Idle", "message": ""}`, ""},
		{"GetRollout", 200, `{"state": "Idle"}`, `"message" is missing`},
		{"GetRollout", 200, `{"state": "Idle", "message": "", "more": 1}`, `"more" is unsupported`},
		{"GetRollout", 200, `{"state": "Asleep", "message": ""}`, "allowed values"},
		{"GetRollout", 200, `{"state": "Idle", "message": 1}`, "must be a string"},
		{"GetRollout", 201, `{"state": "Idle", "message": ""}`, "not described"},
		{"GetRollout", 503, `{"error": "no quorum"}`, "doesn't match"},
		{"PeerOKToStop", 200, `{"ok": true, "reasons": null}`, "not nullable"},
		{"Ping", 200, `{}`, "no body is described"},
	} {
		if err := c.checkAnswer(t.Context(), test.id, test.status, header, []byte(test.body)); test.want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, test.want, test.body)
		}
	}
}
