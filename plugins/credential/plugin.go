// Package credential serves and checks the pool's read-only credential, which
// is for dashboards and scrapers.
package credential

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/token"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Plugin serves the routes of the read-only credential.
type Plugin struct {
	store *store.Store
	key   []byte
}

// New returns a Plugin. The credential comes from the authority's random key
// and not from the secret, so its holder cannot test guesses of that.
func New(s *store.Store, authority identity.Authority) *Plugin {
	return &Plugin{store: s, key: authority.DeriveKey("read-only credential")}
}

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const path = "/v1/cluster/credential"
	return []rest.Route{
		{Name: "GetCredential", Description: "Show the read-only credential", Method: http.MethodGet, Path: path, Handler: p.get},
		{
			Name: "RevokeCredential", Description: "Revoke the read-only credential and make another",
			Method: http.MethodPost, Path: path + "/revoke", Handler: p.revoke,
		},
	}
}

// Check returns nil for the current credential, and otherwise a rest.Error.
func (p *Plugin) Check(ctx context.Context, credential string) error {
	// This comes first, so that a stranger costs the store nothing.
	serial, err := token.SerialOf(credential, p.key)
	if err != nil {
		return rest.Errorf(http.StatusUnauthorized, "%v", err)
	}
	snap := p.store.Snapshot()
	if !p.store.CutOff() {
		snap, _ = p.store.Read(ctx)
	}
	current, err := serialIn(snap)
	if err == nil && serial != current {
		err = rest.Errorf(http.StatusUnauthorized, "the read-only credential was revoked; `glustercli credential` prints the current one")
	}
	return err
}

func serialIn(snap *store.Snapshot) (string, error) {
	pool := snap.Pool()
	if pool.Format == 0 {
		return "", rest.Errorf(http.StatusServiceUnavailable,
			"this peer has not reached the store yet, so it does not know which read-only credential is current; ask another peer")
	}
	return pool.CredentialSerial, nil
}

func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	return p.show(w, snap)
}

func (p *Plugin) revoke(w http.ResponseWriter, r *http.Request) error {
	snap, err := p.store.Update(r.Context(), func(c *store.Change) error {
		pool := c.Pool()
		// A counter would come round again in a store restored from a backup.
		pool.CredentialSerial = rand.Text()[:10]
		c.Put(pool)
		return nil
	})
	if err != nil {
		return err
	}
	return p.show(w, snap)
}

func (p *Plugin) show(w http.ResponseWriter, snap *store.Snapshot) error {
	serial, err := serialIn(snap)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return rest.Reply(w, http.StatusOK, api.Credential{Token: token.Credential(p.key, serial)})
}
