// Package volfile makes the translator graphs that GlusterFS processes run,
// and names them. Every function is pure: equal records give equal text, which
// is how a process knows that nothing has changed.
package volfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type options map[string]string

// translator is one node of a graph.
type translator struct {
	name     string
	kind     string
	options  options
	children []string
}

// graph lists translators with each after its children. The last is the top.
type graph []translator

// stack puts a translator on top of the graph's last one.
func (g *graph) stack(name, kind string, opts options) {
	below := (*g)[len(*g)-1].name
	*g = append(*g, translator{name: name, kind: kind, options: opts, children: []string{below}})
}

// render writes the graph in the volfile language. That language has no
// escapes, so a word that it would not read back as one word is an error.
func (g graph) render() (string, error) {
	var text strings.Builder
	defined := make(map[string]bool, len(g))
	for _, t := range g {
		if err := t.check(defined); err != nil {
			return "", err
		}
		defined[t.name] = true

		fmt.Fprintf(&text, "volume %s\n    type %s\n", t.name, t.kind)
		for _, key := range slices.Sorted(maps.Keys(t.options)) {
			fmt.Fprintf(&text, "    option %s %s\n", key, t.options[key])
		}
		if len(t.children) > 0 {
			fmt.Fprintf(&text, "    subvolumes %s\n", strings.Join(t.children, " "))
		}
		text.WriteString("end-volume\n\n")
	}
	return text.String(), nil
}

func (t translator) check(defined map[string]bool) error {
	if !IsWord(t.name) {
		return fmt.Errorf("the name %q %s", t.name, wordRule)
	}
	if defined[t.name] {
		return fmt.Errorf("two translators are named %q", t.name)
	}
	for _, key := range slices.Sorted(maps.Keys(t.options)) {
		// A key can hold a user name and a value a password: show neither.
		if !IsWord(key) || !IsWord(t.options[key]) {
			stem, _, _ := strings.Cut(key, ".")
			return fmt.Errorf("option %q of %s %s", stem, t.name, wordRule)
		}
	}
	return nil
}

const wordRule = "cannot go into a volfile: it must not be empty or a volfile keyword, " +
	"or hold a space, a control character, a quote, a backslash or #"

// IsWord reports whether a text can stand in a volfile as a name or a value.
func IsWord(s string) bool {
	switch s {
	case "", "volume", "type", "option", "subvolume", "subvolumes", "end-volume":
		return false
	}
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r == 0x7f || strings.ContainsRune("\"'`\\#", r)
	})
}

// CheckPath reports why bricks cannot be served from under a directory.
func CheckPath(dir string) error {
	switch {
	case !strings.HasPrefix(dir, "/"):
		return fmt.Errorf("the path %q is not absolute", dir)
	case !IsWord(dir):
		return fmt.Errorf("the path %q %s", dir, wordRule)
	case strings.ContainsAny(dir, "*?["):
		// A brick's access rules are matched against its path as patterns.
		return fmt.Errorf("the path %q must not hold *, ? or [", dir)
	}
	return nil
}
