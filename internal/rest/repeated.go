package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
)

// refuseRepeatedKeys fails if an object in a body gives a value twice, of which
// encoding/json would keep the last. The body is valid JSON for the type into.
func refuseRepeatedKeys(body []byte, into reflect.Type) error {
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber()
	return walkValue(tokens, into, "")
}

func walkValue(tokens *json.Decoder, t reflect.Type, path string) error {
	first, err := tokens.Token()
	if _, nested := first.(json.Delim); err != nil || !nested {
		return err
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	seen := map[string]bool{}
	for tokens.More() {
		var key string
		if first == json.Delim('{') {
			token, err := tokens.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
		}
		name, inner := member(t, key)
		at := strings.Trim(path+"."+key, ".")
		if first == json.Delim('{') && seen[name] {
			return Invalid("field %.100q is given twice; give it once", at)
		}
		seen[name] = true
		if err := walkValue(tokens, inner, at); err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}

// member returns the name and type of what a key fills in t. A struct's fields
// match in any case, and a map's keys do not.
func member(t reflect.Type, key string) (string, reflect.Type) {
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Array:
		return key, t.Elem()
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if name := cmp.Or(tag, f.Name); strings.EqualFold(name, key) {
				return name, f.Type
			}
		}
	}
	return key, reflect.TypeFor[any]()
}
