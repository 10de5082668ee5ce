package rest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABadBodyIsRefusedWithTheFieldAtFault(t *testing.T) {
	for body, want := range map[string]string{
		`{"size":-1}`:       `field "size" must be a whole number that is not negative, not number -1`,
		`{"size":"1G"}`:     `field "size" must be a whole number that is not negative, not string`,
		`{"replicas":3}`:    `unknown field "replicas"; check its spelling or leave it out`,
		`[]`:                `the request body must be a JSON object, not array`,
		`{"size":1} {}`:     `the request body has more after its JSON value; send one object`,
		`{"size":`:          `the request body is not valid JSON: unexpected EOF`,
		`{"SIZE":1}` + "\n": ``,
		``:                  ``,
	} {
		var v struct {
			Size uint64 `json:"size"`
		}
		err := Decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), &v)
		if want == "" {
			require.NoError(t, err, body)
		} else {
			require.Equal(t, &Error{Status: http.StatusBadRequest, Message: want}, err, body)
		}
	}
}

func TestAnOversizedBodyIsRefused(t *testing.T) {
	var v string
	err := Decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`"`+strings.Repeat("x", MaxBody))), &v)
	require.Equal(t, http.StatusRequestEntityTooLarge, StatusOf(err))
}

func TestABodyOfUnstatedLengthIsReadNoFurtherThanTheLimit(t *testing.T) {
	body := strings.NewReader(strings.Repeat(" ", 3*MaxBody))
	r := httptest.NewRequest(http.MethodPost, "/", body)
	r.ContentLength = -1
	require.Equal(t, http.StatusRequestEntityTooLarge, StatusOf(Decode(r, new(any))))
	require.Equal(t, 2*MaxBody-1, body.Len())
}

func TestOnlyBracketsOutsideStringsCountAsDepth(t *testing.T) {
	decode := func(depth int, inner string) error {
		body := strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
		return Decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), new(any))
	}
	require.NoError(t, decode(maxDepth, `"[{\"[{"`))
	require.NoError(t, decode(maxDepth-1, `{},[],{}`))
	require.ErrorContains(t, decode(maxDepth, `"]\\",{}`), "limit of 32 levels")
}

func TestMetadataIsMergedWithinItsLimits(t *testing.T) {
	stored := map[string]string{"a": "1", "b": "2"}
	merged, err := MergeMetadata(stored, map[string]string{"b": "3"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"a": "1", "b": "3"}, merged)
	require.Equal(t, "2", stored["b"])

	_, err = MergeMetadata(nil, map[string]string{"_zone": "x"})
	require.ErrorContains(t, err, `"_zone"`)
	_, err = MergeMetadata(stored, map[string]string{"c": strings.Repeat("x", 4092)})
	require.ErrorContains(t, err, "4097 bytes")
}

func TestListsFilterByKeyValueOrPair(t *testing.T) {
	for query, want := range map[string]bool{
		"": true, "key=a": true, "key=c": false, "value=2": true, "value=3": false, "key=a&value=1": true, "key=a&value=2": false,
	} {
		r := httptest.NewRequest(http.MethodGet, "/?"+query, nil)
		require.Equal(t, want, MatchesFilter(r, map[string]string{"a": "1", "b": "2"}), query)
	}
}

func TestOnlyAGetThatSaysSoIsOpenToOthersThanAdministrators(t *testing.T) {
	require.Equal(t, Admin, Route{Method: http.MethodGet}.Needs())
	require.Equal(t, Viewer, Route{Method: http.MethodGet, Access: Viewer}.Needs())
	require.Equal(t, Admin, Route{Method: http.MethodPost, Access: Viewer}.Needs())
	require.Equal(t, Admin, Route{Method: http.MethodDelete, Access: Anyone}.Needs())
}

func TestAKeyThatIsGivenTwiceIsRefusedAtAnyDepth(t *testing.T) {
	type common struct {
		Force bool `json:"force,omitempty"`
	}
	for body, want := range map[string]string{
		`{"size":1,"size":2}`:                        `"size"`,
		`{"size":1,"\u0073ize":1}`:                   `"size"`,
		`{"size":1,"SIZE":2}`:                        `"SIZE"`,
		`{"force":true,"Force":false}`:               `"Force"`,
		`{"metadata":{"a":"1","a":"2"}}`:             `"metadata.a"`,
		`{"bricks":[{"path":"/a","Path":"/b"}]}`:     `"bricks.Path"`,
		`{"metadata":{"a":"1","A":"a"},"size":1}`:    ``,
		`{"bricks":[{"path":"/a"},{"path":"path"}]}`: ``,
	} {
		var v struct {
			common
			Size     uint64            `json:"size"`
			Metadata map[string]string `json:"metadata"`
			Bricks   []*struct {
				Path string `json:"path"`
			} `json:"bricks"`
		}
		err := Decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), &v)
		if want == "" {
			require.NoError(t, err, body)
		} else {
			require.Equal(t, &Error{Status: http.StatusBadRequest, Message: "field " + want + " is given twice; give it once"}, err, body)
		}
	}
}
