package api

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// generatedPart begins the part of the document that is made from the Go types.
const generatedPart = "  # The rest is made from the Go types, by UPDATE_OPENAPI=1 go test ./api\n"

func TestTheDocumentHasTheSchemasOfTheGoTypes(t *testing.T) {
	written, _, found := strings.Cut(OpenAPI(), generatedPart)
	require.True(t, found)

	g := newGenerator(t)
	// A type that is in answers is described as such, even if requests have it too.
	for _, inRequest := range []bool{false, true} {
		for _, m := range regexp.MustCompile(`(requestBody:.*\s+content:.*)?#/components/schemas/(\w+)`).FindAllStringSubmatch(written, -1) {
			if inRequest == (m[1] != "") {
				g.define(m[2], inRequest)
			}
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(map[string]any{"components": map[string]any{"schemas": g.schemas}}))
	want := written + generatedPart + strings.TrimPrefix(text.String(), "components:\n")

	if os.Getenv("UPDATE_OPENAPI") != "" {
		require.NoError(t, os.WriteFile("openapi.yaml", []byte(want), 0o644))
	} else {
		require.Equal(t, want, OpenAPI(), "openapi.yaml is out of date: run UPDATE_OPENAPI=1 go test ./api")
	}
	doc, err := openapi3.NewLoader().LoadFromData([]byte(want))
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))
}
