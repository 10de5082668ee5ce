// Package ui serves the status page. The page is static and holds nothing of
// the pool: it reads the REST routes with the credential that its user gives it.
package ui

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

const root = "/ui/"

// policy lets the page load its own files and call its own daemon, and nothing
// else. Trusted Types with no policy make the browser refuse to parse any
// string as markup, so users' text cannot become part of the page.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed assets
var assets embed.FS

// Routes lists the page's routes.
func Routes() []rest.Route {
	return []rest.Route{
		{
			Name: "StatusPageRedirect", Description: "Redirect to the status page",
			Method: http.MethodGet, Path: "/ui", Access: rest.Anyone, Handler: redirect,
		},
		{Name: "StatusPage", Description: "Show the status page", Method: http.MethodGet, Path: root, Access: rest.Anyone, Handler: serve},
		{
			Name: "StatusPageFile", Description: "Send a file of the status page",
			Method: http.MethodGet, Path: root + "{file}", Access: rest.Anyone, Handler: serve,
		},
	}
}

// redirect is relative, like all the page's links, so that it also works below
// a proxy's prefix.
func redirect(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Location", "ui/")
	w.WriteHeader(http.StatusFound)
	return nil
}

func serve(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, root), "index.html")
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return rest.Errorf(http.StatusNotFound, "the status page has no file %q; it starts at %s", name, root)
	}
	header := w.Header()
	header.Set("Content-Type", contentType(name))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// The browser asks each time, so an upgrade never leaves it with a mix of files.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// contentType does not ask the host's MIME tables: one wrong line there would
// make browsers refuse the scripts.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "text/html; charset=utf-8"
}
