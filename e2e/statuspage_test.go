package e2e

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/browser"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

var screenshot = flag.String("screenshot", "", "a file for the manual's picture of the status page")

func TestTheStatusPageFollowsAPoolThroughItsFaults(t *testing.T) {
	browser.Need(t)
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	credential := strings.TrimSpace(b.CLI("credential"))
	a.CreateStarted(pool.Replica3("archive"))
	if *screenshot != "" {
		pair := []string{a.ID.String(), b.ID.String()}
		a.CreateStarted(api.VolumeCreateRequest{Name: "builds", Size: 2 * pool.VolumeSize, Replica: 2, LimitPeers: pair})
		a.CreateStarted(api.VolumeCreateRequest{Name: "cache", Size: pool.VolumeSize, LimitPeers: pair})
		a.CreateStarted(api.VolumeCreateRequest{Name: "logs", Size: pool.VolumeSize, Replica: 2, LimitPeers: pair})
		a.Create(api.VolumeCreateRequest{Name: "scratch", Size: pool.VolumeSize, LimitPeers: pair})
	}

	address := relayTo(t, p, a, credential) + "/ui"
	page := browser.Start(t)
	signIn := func(credential string) {
		page.AwaitText("#sign-in", "glustercli credential")
		page.Type(credential)
		page.Press("Enter")
	}
	awaitBricks := func(volume, onABC string) {
		page.AwaitText(".matrix tr:has(button[title="+volume+"])", onABC)
	}

	page.Open(address)
	signIn("some other secret")
	page.AwaitText("#refusal", "It was not sent")
	signIn(credential[:len(credential)-1])
	page.AwaitText("#refusal", "not copied whole")
	require.Empty(t, page.Texts(".panel:not(#sign-in)"))
	signIn(" " + credential + " ")
	page.AwaitText(".verdict", "The pool is healthy")
	page.Open(address)
	page.AwaitText("#card-store", "Can lose 1 voter")
	awaitBricks("archive", "Online Online Online")

	c.PowerOff()
	p.AwaitLiveness()
	a.CreateStarted(pool.Replica3("uploads"))
	page.AwaitText(".events", "uploads")
	awaitBricks("archive", "Online Online Offline")
	awaitBricks("uploads", "Online Online Deferred")
	page.AwaitText(".causes", "it is made when c is back")
	page.AwaitText(".verdict", "2 volumes are degraded")
	page.AwaitText("#card-store", "Cannot lose a voter")
	if *screenshot != "" {
		var height int
		page.Resize(1400, 600)
		page.Eval("document.documentElement.scrollHeight", &height)
		page.Resize(1400, height)
		page.Screenshot(*screenshot)
	}

	b.StopDaemon()
	page.AwaitText(".verdict h2", "The store has no quorum")
	page.AwaitText("#freshness", "Stale")
	page.AwaitText(".stale .matrix", "uploads")

	a.StopDaemon()
	page.AwaitText(".verdict h2", "The daemon on a does not answer")
	pool.StartDaemons(a, b)
	page.AwaitText("#freshness", "Live")

	p.AwaitLiveness()
	b.CLI("-y", "credential", "revoke")
	page.AwaitText("#refusal", "revoked")
	page.Await(fmt.Sprintf("sessionStorage.length === 0 && !document.body.textContent.includes(%q)", "uploads"))
	require.NotContains(t, a.Console(), credential)
}

// relayTo lets a browser outside the pool's network reach a daemon, and fails
// the scenario if the secret appears in an address. It returns its own URL.
func relayTo(t *testing.T, p *pool.Pool, peer *pool.Peer, secret string) string {
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			assert.NotContains(t, r.In.RequestURI+r.In.Referer(), secret)
			r.SetURL(&url.URL{Scheme: "http", Host: peer.Name()})
		},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return p.Dial(ctx, peer.Node, pool.ClientPort)
		}},
		// The browser must see a dead daemon as it would without a relay.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(relay.Close)
	return relay.URL
}
