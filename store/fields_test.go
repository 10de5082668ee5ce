package store

import (
	"encoding"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

// fieldList has a line for each stored field, with the format that brought it.
const fieldList = "testdata/fields.txt"

// storedFields lists the JSON paths in every kind of record that keys.go names.
func storedFields(t *testing.T) (paths []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "keys.go", nil, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) != 1 {
			continue
		}
		kind := strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`)
		record, err := decode(kind, []byte("null"))
		require.NoError(t, err)
		require.NotNil(t, record, kind)
		paths = append(paths, fieldsOf(reflect.TypeOf(record), strings.TrimSuffix(kind, "/"))...)
	}
	return paths
}

func fieldsOf(of reflect.Type, path string) (paths []string) {
	switch {
	case of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
	case of.Kind() == reflect.Pointer, of.Kind() == reflect.Slice, of.Kind() == reflect.Map:
		return fieldsOf(of.Elem(), path)
	case of.Kind() == reflect.Struct:
		for i := range of.NumField() {
			field, below := of.Field(i), path
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				below += "." + name
			} else if !field.Anonymous {
				below += "." + field.Name
			}
			paths = append(paths, fieldsOf(field.Type, below)...)
		}
		return paths
	}
	return []string{path}
}

// An older daemon erases a field that it does not know whenever it writes the
// record, so none may be added unnoticed.
func TestEveryStoredFieldIsListedWithItsFormat(t *testing.T) {
	text, err := os.ReadFile(fieldList)
	require.NoError(t, err)
	listed := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		number, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		format, err := strconv.Atoi(number)
		require.NoError(t, err, line)
		assert.LessOrEqual(t, format, state.Format, path)
		listed[path] = true
	}
	for _, path := range storedFields(t) {
		assert.True(t, listed[path], "%s is new: set it only behind RequireFormat, and add it to %s; see docs/design/formats.md", path, fieldList)
		delete(listed, path)
	}
	assert.Empty(t, listed, "a release may have stored these, and they would now be erased")
}
