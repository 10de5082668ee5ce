package rest

import "net/http"

// Access is the least that a route asks of its caller. The zero value is the
// strictest, so a route that says nothing is for administrators alone.
type Access int

const (
	// Admin needs a token made with the pool's secret.
	Admin Access = iota
	// Viewer takes the read-only credential too. It is for a GET that changes
	// nothing and shows no secret.
	Viewer
	// Anyone needs no token. It is for a GET that shows nothing of the pool.
	Anyone
)

// Needs is the route's Access. Whatever it declares, only a GET is ever open
// to others than administrators.
func (r Route) Needs() Access {
	if r.Method != http.MethodGet {
		return Admin
	}
	return r.Access
}
