package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/test/promtool"
)

// monitor watches a pool as an outside system would: with the read-only
// credential, and with a webhook on the client's host.
type monitor struct {
	t          *testing.T
	pool       *pool.Pool
	credential string
}

func (m monitor) get(ctx context.Context, n *pool.Node, port uint16, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+netip.AddrPortFrom(n.Host.Address(), port).String()+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+m.credential)
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return m.pool.Dial(ctx, n, port)
	}}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// awaitMetrics waits for a scrape that has a line for each pattern.
func (m monitor) awaitMetrics(via *pool.Peer, patterns ...string) (text string) {
	m.t.Helper()
	pool.Eventually(m.t, "the metrics of "+via.Name()+" are as expected", func(ctx context.Context) (err error) {
		text, err = m.get(ctx, via.Node, pool.ClientPort, "/metrics")
		for _, pattern := range patterns {
			if err == nil && !regexp.MustCompile("(?m)^bricklayer_"+pattern+"$").MatchString(text) {
				return fmt.Errorf("nothing matches %s in\n%s", pattern, text)
			}
		}
		return err
	})
	return text
}

// events fails unless the events at a path match every pattern, each of which
// is a name and the start of a message.
func (m monitor) events(ctx context.Context, n *pool.Node, port uint16, path string, patterns []string) (events []posting, err error) {
	text, err := m.get(ctx, n, port, path)
	if err == nil {
		err = json.Unmarshal([]byte(text), &events)
	}
	for _, pattern := range patterns {
		if err == nil && len(matching(events, pattern)) == 0 {
			return nil, fmt.Errorf("nothing matches %q in %s", pattern, text)
		}
	}
	return events, err
}

func (m monitor) awaitEvents(n *pool.Node, port uint16, path string, patterns []string) (events []posting) {
	m.t.Helper()
	pool.Eventually(m.t, fmt.Sprintf("%s has the events %q", n.Name(), patterns), func(ctx context.Context) (err error) {
		events, err = m.events(ctx, n, port, path, patterns)
		return err
	})
	return events
}

func matching(events []posting, pattern string) []posting {
	return slices.DeleteFunc(slices.Clone(events), func(e posting) bool {
		return !strings.HasPrefix(e.Name+": "+e.Data[api.DataMessage], pattern)
	})
}

func (m monitor) awaitListed(via *pool.Peer, patterns ...string) []posting {
	m.t.Helper()
	return m.awaitEvents(via.Node, pool.ClientPort, "/v1/events", patterns)
}

func (m monitor) awaitPosted(patterns ...string) []posting {
	m.t.Helper()
	return m.awaitEvents(m.pool.Client, sinkPort, "/kept", patterns)
}

// awaitLine waits for a log line that matches, and returns the pattern's groups.
func awaitLine(t *testing.T, peer *pool.Peer, pattern string) (groups []string) {
	t.Helper()
	pool.Eventually(t, peer.Name()+" logs "+pattern, func(context.Context) error {
		if groups = regexp.MustCompile(pattern).FindStringSubmatch(peer.Console()); groups == nil {
			return fmt.Errorf("its log is\n%s", peer.Console())
		}
		return nil
	})
	return groups
}

func TestAnOutageShowsInEventsWebhooksMetricsAndLogs(t *testing.T) {
	p, a, b, c := threePeers(t)
	m := monitor{t: t, pool: p, credential: strings.TrimSpace(a.CLI("credential"))}
	self, err := os.Executable()
	require.NoError(t, err)
	address := netip.AddrPortFrom(p.Client.Host.Address(), sinkPort).String()
	p.Client.Install(sinkName, self)
	p.Client.Background(sinkName, address)
	m.awaitPosted()

	sink := "http://" + address
	a.CLI("events", "webhook-add", sink+"/keep", "--bearer-token", "hidden-token")
	a.CLI("events", "webhook-add", sink+"/hang", "--secret", "hidden-secret")
	require.Equal(t, []string{sink + "/hang", sink + "/keep"}, strings.Fields(b.CLI("events", "webhooks")))
	_, err = m.get(t.Context(), b.Node, pool.ClientPort, "/v1/events/webhook")
	require.ErrorContains(t, err, "403")
	require.ErrorContains(t, a.API.TestWebhook(t.Context(), api.Webhook{URL: sink + "/absent"}), "answered 404")
	pool.Eventually(t, "every peer reaches the webhook", func(ctx context.Context) error {
		if err := a.API.TestWebhook(ctx, api.Webhook{URL: sink + "/keep"}); err != nil {
			return err
		}
		_, err := m.events(ctx, p.Client, sinkPort, "/kept", []string{"test: a", "test: b", "test: c"})
		return err
	})

	// A request can be followed through the other peers' logs.
	a.CreateStarted(pool.Replica3("data"))
	create := awaitLine(t, a, `method=POST path=/v1/volumes (request=\S+)`)[1]
	start := awaitLine(t, a, `path=/v1/volumes/data/start (request=\S+)`)[1]
	awaitLine(t, b, "call=report .*"+create)
	awaitLine(t, b, "provisioned a brick.*"+create)
	awaitLine(t, c, "started a brick.*"+start)

	b.Kill(b.AwaitBrickOnline("data").PID)
	m.awaitListed(a, "brick.crashed: the brick of data on b", "daemon.started: the brick of data on c", "voter.added: c", "peer.added: b")
	require.NotContains(t, awaitLine(t, b, `(?s)ended unasked.*started a brick([^\n]*)\n`)[1], "request=", "no request caused the restart")
	scrape := m.awaitMetrics(b, "store_quorum 1", "store_voters_healthy 3", `volume_health{volume="data"} 0`, `backup_last_timestamp_seconds \S+`,
		`brick_restarts_total{.*peer="b",volume="data"} [1-9]\d*`, `brick_inodes_used{.*} [1-9].*`, `device_claimed_bytes{.*} [1-9].*`)
	m.awaitMetrics(a, `operations_total{operation="VolumeCreate",outcome="done"} 1`, `http_requests_total{code="200",method="POST",route="/v1/volumes/{volume}/start"} 1`)
	m.awaitPosted("volume.created: volume data", "volume.started: volume data", "brick.crashed")

	c.PowerOff()
	p.AwaitLiveness()
	b.Create(pool.Replica3("late"))
	outage := []string{"peer.offline: c", "volume.created: volume late", "brick.deferred: the brick of late on c"}
	m.awaitPosted(outage...)
	m.awaitListed(a, outage...)
	m.awaitMetrics(a, `peer_online{peer="c",.*} 0`, `volume_health{volume="data"} 2`, `volume_deferred_bricks{volume="late"} 1`, "store_fault_tolerance 0")

	b.Freeze()
	m.awaitListed(a, append(outage, "quorum.lost")...)
	m.awaitPosted("quorum.lost")
	m.awaitMetrics(a, "store_quorum 0", `brick_up{.*peer="a",volume="data"} 1`)

	b.Thaw()
	c.PowerOn()
	// The peer that was off lists what it missed, too.
	listed := m.awaitListed(c, append(outage, "quorum.regained", "peer.online: c", "brick.provisioned: the brick of late on c")...)
	require.Len(t, matching(listed, "volume.created"), 2)
	require.Contains(t, c.CLI("events", "list"), "volume late was created")

	// An election may repeat an event. Posting from every peer would repeat all.
	posted := m.awaitPosted("brick.provisioned: the brick of late on c")
	posted = slices.Concat(matching(posted, "volume."), matching(posted, "brick.provisioned"))
	distinct := map[uuid.UUID]bool{}
	for _, e := range posted {
		distinct[e.ID] = true
		require.Equal(t, "bearer hidden-token", e.Authorization)
	}
	t.Logf("%d events were posted %d times", len(distinct), len(posted))
	require.Less(t, len(posted), 2*len(distinct))
	for _, peer := range p.Peers {
		require.NotContains(t, peer.Console(), "hidden-")
	}
	t.Run("promtool accepts a scrape", func(t *testing.T) { promtool.Run(t, scrape, "check", "metrics") })
}
