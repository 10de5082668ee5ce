package api

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// schema is the part of OpenAPI's schema object that the wire types need.
type schema struct {
	Ref                  string             `yaml:"$ref,omitempty"`
	Description          string             `yaml:"description,omitempty"`
	AllOf                []*schema          `yaml:"allOf,omitempty"`
	Type                 string             `yaml:"type,omitempty"`
	Format               string             `yaml:"format,omitempty"`
	Minimum              *int               `yaml:"minimum,omitempty"`
	Nullable             bool               `yaml:"nullable,omitempty"`
	Enum                 []string           `yaml:"enum,omitempty,flow"`
	Known                []string           `yaml:"x-known-values,omitempty,flow"`
	Items                *schema            `yaml:"items,omitempty"`
	Required             []string           `yaml:"required,omitempty,flow"`
	Properties           map[string]*schema `yaml:"properties,omitempty"`
	AdditionalProperties any                `yaml:"additionalProperties,omitempty"`
}

// generator makes schemas from the package's source, which alone has the
// comments and the values of the enums.
type generator struct {
	t     *testing.T
	specs map[string]*ast.TypeSpec
	// values holds the string constants of each type, and words all by name.
	values  map[string][]string
	words   map[string]string
	schemas map[string]*schema
}

func newGenerator(t *testing.T) *generator {
	g := &generator{t, map[string]*ast.TypeSpec{}, map[string][]string{}, map[string]string{}, map[string]*schema{}}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if general, ok := decl.(*ast.GenDecl); ok {
				g.learn(general)
			}
		}
	}
	return g
}

func (g *generator) learn(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			spec.Doc = cmp.Or(spec.Doc, decl.Doc)
			g.specs[spec.Name.Name] = spec
		case *ast.ValueSpec:
			for i, expr := range spec.Values {
				if value, err := strconv.Unquote(types.ExprString(expr)); err == nil {
					g.words[spec.Names[i].Name] = strconv.Quote(value)
					if kind, ok := spec.Type.(*ast.Ident); ok {
						g.values[kind.Name] = append(g.values[kind.Name], value)
					}
				}
			}
		}
	}
}

// define adds the schema of a named type, and of those that it holds. A request
// may leave out any key or set it to null, and must have no other; an answer has
// every key that is not marked omitempty, and later releases may add more.
func (g *generator) define(name string, inRequest bool) {
	if g.schemas[name] != nil {
		return
	}
	spec := g.specs[name]
	require.NotNil(g.t, spec, "package api has no type %s", name)
	s := &schema{}
	g.schemas[name] = s
	keys := map[string]string{}
	if fields, isStruct := spec.Type.(*ast.StructType); isStruct {
		s.Type, s.Properties = "object", map[string]*schema{}
		if inRequest {
			s.AdditionalProperties = false
		}
		g.addFields(s, fields, inRequest, keys)
	} else {
		*s = *g.schemaOf(spec.Type, inRequest)
	}
	s.Description = g.prose(spec.Doc.Text(), keys)
	for _, property := range s.Properties {
		property.Description = g.prose(property.Description, keys)
	}
	if strings.Contains(s.Description, "must accept") {
		s.Known = g.values[name]
	} else {
		s.Enum = g.values[name]
	}
}

// addFields also notes in keys what each field is called on the wire.
func (g *generator) addFields(s *schema, fields *ast.StructType, inRequest bool, keys map[string]string) {
	for _, field := range fields.Fields.List {
		if len(field.Names) == 0 {
			g.addFields(s, g.specs[types.ExprString(field.Type)].Type.(*ast.StructType), inRequest, keys)
			continue
		}
		require.NotNil(g.t, field.Tag, "field %s has no JSON key", field.Names[0])
		key, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		keys[field.Names[0].Name] = "`" + key + "`"
		property := g.schemaOf(field.Type, inRequest)
		if doc := field.Doc.Text(); doc != "" && property.Ref != "" {
			// Nothing may stand beside a reference.
			property = &schema{AllOf: []*schema{property}}
		}
		property.Description = field.Doc.Text()
		s.Properties[key] = property
		if !inRequest && !strings.HasPrefix(options, "omit") {
			s.Required = append(s.Required, key)
		}
	}
}

func (g *generator) schemaOf(expr ast.Expr, inRequest bool) *schema {
	switch e := expr.(type) {
	case *ast.StarExpr:
		return g.schemaOf(e.X, inRequest)
	case *ast.ArrayType:
		return &schema{Type: "array", Nullable: inRequest, Items: g.schemaOf(e.Elt, inRequest)}
	case *ast.MapType:
		return &schema{Type: "object", Nullable: inRequest, AdditionalProperties: g.schemaOf(e.Value, inRequest)}
	}
	switch name := types.ExprString(expr); name {
	case "string":
		return &schema{Type: "string"}
	case "bool":
		return &schema{Type: "boolean"}
	case "int", "int64":
		return &schema{Type: "integer", Format: "int64"}
	case "uint64":
		return &schema{Type: "integer", Format: "int64", Minimum: new(int)}
	case "float64":
		return &schema{Type: "number"}
	case "uuid.UUID":
		return &schema{Type: "string", Format: "uuid"}
	case "time.Time":
		return &schema{Type: "string", Format: "date-time"}
	default:
		g.define(name, inRequest)
		return &schema{Ref: "#/components/schemas/" + name}
	}
}

// prose puts a comment on one line, with keys and values for their Go names.
func (g *generator) prose(comment string, keys map[string]string) string {
	return regexp.MustCompile(`\b[A-Z]\w+`).ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(word string) string {
		return cmp.Or(keys[word], g.words[word], word)
	})
}
