package restapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// Guard decides which requests reach their handlers.
type Guard struct {
	// secret is nil if REST needs no token.
	secret          []byte
	checkCredential func(ctx context.Context, credential string) error
	// places bounds the requests in progress.
	places chan struct{}
}

// NewGuard lets in at most limit requests at once. secret is nil if REST needs no token.
func NewGuard(secret []byte, checkCredential func(context.Context, string) error, limit int) Guard {
	return Guard{secret: secret, checkCredential: checkCredential, places: make(chan struct{}, limit)}
}

// before puts the guard in front of a handler. A request that it lets in is
// shielded from any crowd on the port.
func (g Guard) before(needs rest.Access, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			// The check of a credential may wait out an election, on the read's time.
			r = r.WithContext(rest.WithArrival(r.Context(), time.Now()))
		}
		if isOpen(needs, r) {
			// It proves nothing, so it takes no place from those that do.
			next.ServeHTTP(w, r)
			return
		}
		if err := g.authorize(needs, r); err != nil {
			refuse(w, cmp.Or(rest.StatusOf(err), http.StatusUnauthorized), err.Error())
			return
		}
		select {
		case g.places <- struct{}{}:
			defer func() { <-g.places }()
			defer accept.Hold(accept.ConnOf(r))()
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("this peer is at its limit of %d requests at once. "+
				"Nothing was changed; repeat the request shortly, or send it to another peer", cap(g.places)))
		}
	})
}

// isOpen reports whether a request needs no token. GlusterD2's two open routes
// are so only without a query.
func isOpen(needs rest.Access, r *http.Request) bool {
	return needs == rest.Anyone && (r.URL.RawQuery == "" || (r.URL.Path != "/ping" && r.URL.Path != "/endpoints"))
}

func (g Guard) authorize(needs rest.Access, r *http.Request) error {
	if g.secret == nil {
		return nil
	}
	credential, ok := token.CredentialIn(r)
	if !ok {
		return token.Verify(r, g.secret, time.Now())
	}
	if err := g.checkCredential(r.Context(), credential); err != nil {
		return err
	}
	if needs == rest.Admin {
		return rest.Errorf(http.StatusForbidden,
			"the read-only credential does not allow %s %s; sign the request with the pool's secret", r.Method, r.URL.Path)
	}
	return nil
}

// refuse refuses a request and ends its connection. To keep it, net/http
// would wait for the body before it answered.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Connection", "close")
	rest.Fail(w, status, message)
}
