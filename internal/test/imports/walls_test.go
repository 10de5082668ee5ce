package imports

import (
	"path"
	"slices"
	"strings"
)

// A wall narrows a folder's rule for some of its packages. Patterns are those of
// path.Match, and one that ends in "/..." also covers all that is below it.
type wall struct {
	around []string
	// only lists all that they may import of among.
	among, only []string
}

func walls() []wall {
	pure := func(pkg string, only ...string) wall {
		return wall{
			around: []string{pkg},
			among:  []string{"*/...", "context", "net/...", "os/...", "sync"},
			only:   append(only, "api", "quorum", "state/...", "internal/size"),
		}
	}
	apart := func(parts ...string) wall { return wall{around: parts, among: parts} }
	return []wall{
		pure("quorum"),
		pure("plugins/volume/placement", "brick/storage"),
		pure("plugins/volume/repair/rebuild"),
		pure("plugins/volume/reuse", "glusterfs/stripe"),
		{around: []string{"state"}, among: []string{"state/wire"}},
		{around: []string{"store"}, among: []string{"state/wire"}},

		// No part knows the whole, and parts meet through interfaces.
		{around: []string{"brick/*"}, among: []string{"brick"}},
		{around: []string{"membership/*"}, among: []string{"membership"}},
		{around: []string{"plugins/volume/*/..."}, among: []string{"plugins/volume"}},
		{around: []string{"glusterd/*"}, among: []string{"glusterd"}},
		apart("brick/check", "brick/rename", "brick/report", "brick/scrub", "brick/selfheal", "brick/server"),
		apart("membership/join", "membership/leader", "membership/member", "membership/recovery", "membership/register",
			"membership/rollout", "membership/voters"),
		apart("glustercli/cluster", "glustercli/credential", "glustercli/device", "glustercli/events", "glustercli/job",
			"glustercli/peer", "glustercli/status", "glustercli/volume"),
		{around: []string{"glustercli/internal/*"}, among: []string{"glustercli/..."}, only: []string{"glustercli/internal/*"}},
		{around: []string{"plugins/rebalance"}, among: []string{"brick/..."}},

		// What reads and mends a brick's directory runs no process.
		{around: []string{"glusterfs/ondisk"}, among: []string{"glusterfs/..."}},
		{
			around: []string{"glusterfs/afr", "glusterfs/anoninode", "glusterfs/compare", "glusterfs/dht", "glusterfs/ec",
				"glusterfs/ecdir", "glusterfs/healindex", "glusterfs/splitdir"},
			among: []string{"glusterfs/process", "glusterfs/shd", "glusterfs/rpc"},
		},
		{around: []string{"glusterfs/ec", "glusterfs/ecdir"}, among: []string{"glusterfs/afr"}},
	}
}

// testHelpers are imported by tests, by each other and by e2e alone.
func testHelpers() []string { return []string{"internal/test/...", "*/*test", "*/*/*test"} }

func matches(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, below := strings.CutSuffix(pattern, "/...")
		for p := pkg; p != "."; p = path.Dir(p) {
			if ok, _ := path.Match(pattern, p); ok || !below {
				return ok
			}
		}
		return false
	})
}

// walledOff reports whether a wall keeps a package from one of the project or of the standard library.
func walledOff(pkg, imported string) bool {
	name, own := strings.CutPrefix(imported, module+"/")
	if own && matches(testHelpers(), name) && !matches(append(testHelpers(), "e2e/..."), pkg) {
		return true
	}
	return slices.ContainsFunc(walls(), func(w wall) bool {
		among := w.among
		if !own {
			among = slices.DeleteFunc(slices.Clone(among), func(pattern string) bool { return strings.HasPrefix(pattern, "*") })
		}
		return matches(w.around, pkg) && matches(among, name) && !matches(w.only, name)
	})
}
