package volfile

import (
	"slices"
	"strings"
)

const (
	cacheKind = "performance/md-cache"
	// pagesSuffix ends the name of the translator that withPageCacheCheck adds.
	pagesSuffix = "-page-cache"
	// emptiesPages is the option with which md-cache has the kernel drop a changed file's pages.
	emptiesPages = "global-cache-invalidation"
)

// withPageCacheCheck puts an md-cache that answers nothing below a client's caches.
//
// The kernel keeps the pages of a file whose length stays the same until an md-cache
// sees its times change. The usual one can be turned off, and forgets the times at each
// write, since write-behind answers with none. This one gets the bricks' answers.
func (g graph) withPageCacheCheck(volume string) graph {
	opts := options{"md-cache-timeout": "0", "force-readdirp": Off}
	for _, t := range g {
		if value, set := t.options[emptiesPages]; set && t.kind == cacheKind {
			opts[emptiesPages] = value
		}
	}
	at := slices.IndexFunc(g, func(t translator) bool { return strings.HasPrefix(t.kind, "performance/") || t.kind == statsKind })
	check := translator{name: volume + pagesSuffix, kind: cacheKind, options: opts, children: g[at].children}
	g[at].children = []string{check.name}
	return slices.Insert(g, at, check)
}
