package restapi

import (
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/version"
)

// WithServiceRoutes adds the routes that are about the daemon itself.
func WithServiceRoutes(routes []rest.Route) []rest.Route {
	var endpoints []api.Endpoint
	get := func(name, description, path string, access rest.Access, body func() any) rest.Route {
		return rest.Route{Name: name, Description: description, Method: http.MethodGet, Path: path, Access: access,
			Handler: func(w http.ResponseWriter, _ *http.Request) error { return rest.Reply(w, http.StatusOK, body()) }}
	}
	all := append([]rest.Route{
		get("Ping", "Answer if the daemon runs", "/ping", rest.Anyone, func() any { return nil }),
		get("GetVersion", "Show the versions of the daemon and its API", "/version", rest.Viewer, func() any {
			return api.VersionInfo{GlusterdVersion: version.String(), APIVersion: api.Version}
		}),
		get("ListEndpoints", "List the routes", "/endpoints", rest.Anyone, func() any { return endpoints }),
		get("Statedump", "Show the daemon's memory use", "/statedump", rest.Admin, statedump),
		{
			Name: "GetOpenAPI", Description: "Describe the API",
			Method: http.MethodGet, Path: "/openapi.yaml", Access: rest.Anyone, Handler: describeAPI,
		},
	}, routes...)
	for _, route := range all {
		path := route.Path
		if after, ok := strings.CutPrefix(path, "/v1/"); ok {
			path = "/" + after
		}
		endpoints = append(endpoints, api.Endpoint{Name: route.Name, Description: route.Description, Method: route.Method, Path: path})
	}
	return all
}

func describeAPI(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(api.OpenAPI()))
	return nil
}

func statedump() any {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return map[string]any{"version": version.String(), "goroutines": runtime.NumGoroutine(), "memstats": memory}
}

// unserved matches the routes that GlusterD2 has and Bricklayer does not. One
// of its groups names the feature.
var unserved = regexp.MustCompile(`^/v1/(?:(snapshots|geo-replication|ssh-key|quota|blockvolumes|tracemgmt)|` +
	`volumes/[^/]+/(rebalance|bitrot|profile|statedump))(?:/|$)`)

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	if m := unserved.FindStringSubmatch(r.URL.Path); m != nil {
		return rest.Errorf(http.StatusNotImplemented, "Bricklayer does not serve GlusterD2's %q routes", m[1]+m[2])
	}
	return rest.Errorf(http.StatusNotFound, "there is no route %s; GET /endpoints lists the routes", r.URL.Path)
}
