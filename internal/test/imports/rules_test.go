// Package imports tests that each package imports only what its job allows, and keeps to that job.
package imports

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const module = "github.com/bricklayer-storage/bricklayer"

// A rule covers one folder and the packages below it, which may import each other.
type rule struct {
	// imports lists the other folders that it may import.
	imports []string
	// libraries, unless nil, lists all that it may import from other modules.
	libraries []string
	etcd      bool
	// client marks code that runs apart from the daemon. It must reach none
	// of the daemon's packages, not even through a helper.
	client bool
}

// rules is keyed by folder. Each plugin is a folder of its own under "plugins/*".
func rules() map[string]rule {
	belowBrick := []string{"internal", "quorum", "state", "api", "api/client", "store", "controller", "job", "transaction", "health", "glusterfs"}
	belowPlugins := slices.Concat(belowBrick, []string{"brick", "membership"})
	return map[string]rule{
		"quorum":         {libraries: []string{}},
		"state":          {libraries: []string{"github.com/google/uuid"}},
		"api":            {client: true},
		"internal":       {imports: []string{"api", "state"}},
		"api/client":     {imports: []string{"internal", "api"}, client: true},
		"store":          {imports: []string{"internal", "state"}, etcd: true},
		"transaction":    {imports: []string{"internal", "store", "state", "quorum"}},
		"controller":     {imports: []string{"internal", "store"}},
		"job":            {imports: []string{"store", "state"}},
		"health":         {imports: []string{"internal", "api", "store", "state", "quorum", "transaction", "glusterfs"}},
		"peerapi":        {imports: belowPlugins},
		"glusterfs":      {imports: []string{"internal", "state", "quorum"}},
		"brick":          {imports: belowBrick},
		"membership":     {imports: []string{"internal", "quorum", "store", "state", "controller"}, etcd: true},
		"plugins/*":      {imports: belowPlugins},
		"glusterd":       {imports: slices.Concat(belowPlugins, []string{"plugins/*", "peerapi"})},
		"glustercli":     {imports: []string{"internal", "api", "api/client"}, client: true},
		"cmd/glusterd2":  {imports: []string{"internal", "glusterd"}},
		"cmd/glustercli": {imports: []string{"internal", "glustercli"}, client: true},
		"deploy":         {imports: []string{"glusterd", "glustercli"}},
		"e2e":            {imports: []string{"internal", "api", "api/client"}, client: true},
	}
}

// locate returns the folder that a package belongs to and the key of its rule.
// The key is empty if no rule covers the package.
func locate(pkg string) (folder, key string) {
	parts := strings.Split(pkg, "/")
	for n := min(2, len(parts)); n > 0; n-- {
		folder = strings.Join(parts[:n], "/")
		if n == 2 && parts[0] == "plugins" {
			return folder, "plugins/*"
		}
		if _, ok := rules()[folder]; ok {
			return folder, folder
		}
	}
	return pkg, ""
}

// tree maps each package, by its directory, to what its non-test files import.
type tree map[string][]string

func (t tree) violations() []string {
	var found []string
	for _, pkg := range slices.Sorted(maps.Keys(t)) {
		_, key := locate(pkg)
		if key == "" {
			found = append(found, pkg+" is covered by no rule")
			continue
		}
		for _, imported := range t[pkg] {
			if !allowed(pkg, imported) || walledOff(pkg, imported) {
				found = append(found, fmt.Sprintf("%s may not import %s", pkg, strings.TrimPrefix(imported, module+"/")))
			}
		}
		if !rules()[key].client {
			continue
		}
		for _, reached := range t.reach(pkg) {
			if _, key := locate(reached); key != "internal" && !rules()[key].client {
				found = append(found, fmt.Sprintf("%s reaches the daemon's package %s", pkg, reached))
			}
		}
	}
	return found
}

func allowed(pkg, imported string) bool {
	folder, key := locate(pkg)
	r := rules()[key]
	if own, ok := strings.CutPrefix(imported, module+"/"); ok {
		otherFolder, otherKey := locate(own)
		return otherFolder == folder || slices.Contains(r.imports, otherKey)
	}
	domain, _, _ := strings.Cut(imported, "/")
	switch {
	case !strings.Contains(domain, "."):
		return true
	case domain == "go.etcd.io":
		return r.etcd
	default:
		return r.libraries == nil || slices.Contains(r.libraries, imported)
	}
}

// reach lists the project's packages that pkg depends on, itself included.
func (t tree) reach(pkg string) []string {
	reached := []string{pkg}
	for i := 0; i < len(reached); i++ {
		for _, imported := range t[reached[i]] {
			if own, ok := strings.CutPrefix(imported, module+"/"); ok && !slices.Contains(reached, own) {
				reached = append(reached, own)
			}
		}
	}
	return reached
}
