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

// notOffered is the error for an option that GlusterFS knows and the pool does not set.
type notOffered struct{ name, spelling, reason string }

func (e notOffered) Error() string {
	return fmt.Sprintf("option %.100q is not offered: %s", e.name, e.reason)
}

// inFull returns a name as the catalog spells it. As in stock GlusterFS, the part
// before the first dot may be left out if only one name ends in the rest.
func (c *Catalog) inFull(name string) (string, error) {
	spelling := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), ":"))
	switch whole := c.short[spelling]; {
	case c.names[spelling] != nil:
	case len(whole) == 1:
		spelling = whole[0]
	case len(whole) > 1:
		return "", fmt.Errorf("option %q is short for %s; name one of them in full", spelling, strings.Join(whole, " and for "))
	}
	// Stock has two names for this one option, by the graph that it goes to.
	if graph, ok := strings.CutSuffix(strings.TrimPrefix(spelling, "diagnostics."), "-sys-log-level"); ok && !strings.Contains(graph, ".") {
		return graph + ".io-stats.sys-log-level", nil
	}
	return spelling, nil
}

// resolve finds the offered options that a name stands for. others are further
// names to suggest for a typo.
func (c *Catalog) resolve(name string, others ...string) ([]target, error) {
	spelling, err := c.inFull(name)
	if err != nil {
		return nil, err
	}
	graph := ""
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
		return nil, notOffered{name: name, spelling: spelling, reason: reason}
	}
	return nil, fmt.Errorf("option %.100q is unknown%s",
		name, spell.Hint(spelling, append(c.suggestions(), others...), `; "glustercli volume get VOLUME all --advanced" lists the options`))
}

// unlisted explains a name that has no entry but is no typo, or returns "".
func unlisted(spelling string) string {
	if spelling == "user.cifs" || spelling == "user.smb" {
		return "the pool writes no Samba shares, so add the volume to smb.conf yourself"
	}
	if strings.HasPrefix(spelling, "user.") {
		return "it means nothing to GlusterFS; keep notes in the volume's metadata"
	}
	// A list may come from a GlusterFS that was built with more than the installed one.
	if strings.HasPrefix(strings.TrimPrefix(spelling, "performance."), "nfs.") {
		return noNFS
	}
	if slices.Contains(absentFeatures(), spelling) {
		return "the pool does not run that feature"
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
