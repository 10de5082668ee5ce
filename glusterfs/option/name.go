package option

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// target is an option that a name stands for.
type target struct {
	*entry
	// key is entry.key, with a graph if the name narrows the option to one.
	key volfile.Key
}

// resolve finds the offered options that a name stands for. others are further
// names to suggest for a typo.
func (c *Catalog) resolve(name string, others ...string) ([]target, error) {
	spelling, graph := strings.ToLower(strings.TrimSpace(name)), ""
	if c.names[spelling] == nil && c.foreign[spelling] == "" {
		first, rest, _ := strings.Cut(spelling, ".")
		graphs := []string{"brick", "client", "glustershd", "rebalance", "bitd", "scrubd", "gfproxy", "nfs"}
		if slices.Contains(graphs, first) && c.names[rest] != nil {
			graph, spelling = first, rest
		}
	}
	reason := c.foreign[spelling]
	var targets []target
	for _, e := range c.names[spelling] {
		t, graphs := target{entry: e, key: e.key}, e.key.Graphs()
		switch {
		case e.refusal != "":
			reason = e.refusal
			continue
		case graph != "" && !slices.Contains(graphs, volfile.Graph(graph)):
			reason = fmt.Sprintf("the pool runs no %s graph that takes it; leave out %q", graph, graph+".")
			continue
		case len(graphs) > 1:
			t.key.Graph = volfile.Graph(graph)
		}
		targets = append(targets, t)
	}
	if len(targets) > 0 {
		return targets, nil
	}
	if reason == "" {
		reason = unlisted(spelling)
	}
	if reason != "" {
		return nil, fmt.Errorf("option %.100q is not offered: %s", name, reason)
	}
	return nil, fmt.Errorf("option %.100q is unknown%s", name, spell.Hint(spelling, append(c.suggestions(), others...), `; "glustercli volume get VOLUME all --advanced" lists the options`))
}

// unlisted explains a name that has no entry but is no typo, or returns "".
func unlisted(spelling string) string {
	if strings.HasPrefix(spelling, "user.") {
		return "it means nothing to GlusterFS; keep notes in the volume's metadata"
	}
	translator, _, dotted := strings.Cut(spelling, ".")
	for _, kind := range volfile.Kinds() {
		if !dotted && slices.Contains(spellings(kind), translator) {
			return fmt.Sprintf("the pool decides where the translator %s runs", kind)
		}
	}
	_, short, _ := strings.Cut(translator, "/")
	left := []string{
		"barrier", "bit-rot", "bitrot-stub", "cdc", "changelog", "cloudsync", "delay-gen", "error-gen", "leases", "marker",
		"namespace", "nufa", "quiesce", "quota", "sdfs", "snapview-client", "snapview-server", "switch", "trace", "trash", "worm",
	}
	if slices.Contains(left, translator) || slices.Contains(left, short) {
		return absent(translator)
	}
	return ""
}

func (c *Catalog) suggestions() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.names)), func(name string) bool {
		return !slices.ContainsFunc(c.names[name], func(e *entry) bool { return e.refusal == "" })
	})
}
