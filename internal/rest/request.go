package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
)

// Decode reads the request's JSON body into v, and leaves v as it is if there
// is no body. A field that v lacks is refused: a misspelt "replica" must not
// quietly make a volume with one copy.
func Decode(r *http.Request, v any) error {
	raw, err := readBody(r)
	if err != nil {
		return err
	}
	body := json.NewDecoder(bytes.NewReader(raw))
	body.DisallowUnknownFields()
	err = body.Decode(v)
	if err == nil {
		if _, err = body.Token(); err == nil {
			return Invalid("the request body has more after its JSON value; send one object")
		} else if errors.Is(err, io.EOF) {
			return refuseRepeatedKeys(raw, reflect.TypeOf(v))
		}
	}

	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.As(err, &wrongType) && wrongType.Field != "":
		return Invalid("field %q must be %s, not %s", wrongType.Field, describe(wrongType.Type), wrongType.Value)
	case errors.As(err, &wrongType):
		return Invalid("the request body must be a JSON object, not %s", wrongType.Value)
	}
	// encoding/json has no error type for this case.
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return Invalid("unknown field %s; check its spelling or leave it out", field)
	}
	return Invalid("the request body is not valid JSON: %v", err)
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Uint64:
		return "a whole number that is not negative"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a string"
	}
}

// PeerID returns the path variable "peer".
func PeerID(r *http.Request) (uuid.UUID, error) {
	text := mux.Vars(r)["peer"]
	id, err := uuid.Parse(text)
	if err != nil {
		return id, Invalid("peer id %q is not a UUID; GET /v1/peers lists the ids", text)
	}
	return id, nil
}

// PeerNotFound is the error for a peer id in a path that names no peer.
func PeerNotFound() error { return Errorf(http.StatusNotFound, "peer not found") }

// Flag reads a query parameter that is true or false. One that is given with
// no value is true.
func Flag(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	if query.Get(name) == "" {
		return query.Has(name), nil
	}
	on, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, Invalid("query parameter %q must be true or false, not %q", name, query.Get(name))
	}
	return on, nil
}
