package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/test/promtool"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/plugins/events"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	alerts     = "../../deploy/prometheus/alerts.yml"
	alertTests = "../../deploy/prometheus/alerts_test.yml"
)

// pool is three peers with replicated volumes, as a sees it.
type pool struct {
	*Plugin
	peers   []uuid.UUID
	reports map[uuid.UUID]wire.Report
	// hung is a peer that never reports.
	hung uuid.UUID
}

func newPool(volumes int) *pool {
	p := &pool{reports: map[uuid.UUID]wire.Report{}}
	var records []any
	for _, name := range []string{"a", "b", "c"} {
		id := uuid.New()
		p.peers, p.reports[id] = append(p.peers, id), wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{}}
		records = append(records, state.Peer{ID: id, Presence: state.Presence{Name: name}}, state.Device{
			PeerID: id, Path: "/dev/sdb", Total: 1000, Claimed: 300,
		})
	}
	fills := map[uuid.UUID]lvm.Fill{}
	for n := range volumes {
		sv := state.Subvol{Kind: state.Replicate}
		for i, peer := range p.peers {
			ref := state.BrickRef{ID: uuid.New(), PeerID: peer}
			sv.Slots = append(sv.Slots, state.Slot{Name: fmt.Sprintf("v%d-client-%d", n, i), BrickRef: ref})
			records = append(records, state.Brick{BrickRef: ref, Provisioned: true, Provisioner: state.LVM})
			p.reports[peer].Bricks[ref.ID] = wire.BrickReport{
				Provisioned: true, Online: true, Uptime: time.Hour, HealBacklog: i, Usage: wire.Usage{
					Capacity: 100, Used: 40, Inodes: 50, InodesUsed: 7,
				},
			}
			fills[ref.ID] = lvm.Fill{Data: 0.5, Metadata: 0.25}
		}
		records = append(records, state.Volume{Name: fmt.Sprint("v", n), State: state.Started, Subvols: []state.Subvol{sv}})
	}
	status := membership.Status{
		Snapshot: store.NewSnapshot(records...), Conditions: []quorum.Condition{{Type: "BackupReady", Status: quorum.True}},
	}
	log, _ := test.NewNullLogger()
	p.Plugin = New(Config{
		Self: p.peers[0], Peers: p, Health: health.Of, Log: log,
		Status: func(context.Context) membership.Status { return status },
		Backup: func() time.Time { return time.Unix(1000, 0) },
		Fills:  func(context.Context) (map[uuid.UUID]lvm.Fill, error) { return fills, nil },
		Others: events.New(events.Config{Store: store.Open(store.Config{Log: log}), Log: log}).Collectors(),
	})
	return p
}

func (*pool) Online(uuid.UUID) bool { return true }

func (p *pool) Ask(ctx context.Context, peer uuid.UUID, _ wire.Query) (wire.Report, error) {
	if peer == p.hung {
		<-ctx.Done()
		return wire.Report{}, transaction.ErrNoAnswer
	}
	return p.reports[peer], nil
}

func (p *pool) text(t testing.TB) string {
	w := httptest.NewRecorder()
	require.NoError(t, p.scrape(w, httptest.NewRequest(http.MethodGet, "/metrics", nil)))
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	return w.Body.String()
}

// request passes a request through Instrument to a handler that answers status.
func (p *pool) request(method, path string, status int) {
	routes := []rest.Route{{Name: "VolumeDelete", Method: http.MethodDelete, Path: "/v1/volumes/{volume}"}}
	p.Instrument(routes, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })).
		ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, path, nil))
}

func assertLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		assert.Contains(t, text, "\n"+prefix+line+"\n")
	}
}

func TestAScrapeShowsThePoolAndThisPeersOwnStorage(t *testing.T) {
	text := fullScrape(t)
	const brick = `{brick="v0-client-0",peer="a",volume="v0"} `
	assertLines(t, text, "store_quorum 1", "backup_last_timestamp_seconds 1000",
		`volume_health{volume="v0"} 1`, `volume_heal_backlog_entries{volume="v0"} 2`,
		`device_claimed_bytes{device="/dev/sdb",peer="a"} 300`, `device_free_bytes{device="/dev/sdb",peer="a"} 700`,
		"brick_up"+brick+"1", "brick_used_bytes"+brick+"40", "brick_inodes_used"+brick+"7",
		"brick_thin_pool_data_ratio"+brick+"0.5", "brick_thin_pool_metadata_ratio"+brick+"0.25")
	assert.NotContains(t, text, "v0-client-1")
}

func TestScrapesAnswerBesideAHungPeerAndAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stuck := newPool(1), make(chan struct{})
		defer close(stuck)
		var reads atomic.Int32
		p.hung = p.peers[2]
		p.cfg.Fills = func(context.Context) (map[uuid.UUID]lvm.Fill, error) {
			reads.Add(1)
			<-stuck
			return nil, nil
		}
		began := time.Now()
		p.text(t)
		assert.Less(t, time.Since(began), 2*time.Second, "by the test's own clock")
		text := p.text(t)
		assertLines(t, text, `volume_health{volume="v0"} 2`, fmt.Sprintf(`peer_reporting{peer="c",peer_id="%s"} 0`, p.hung))
		assert.NotContains(t, text, "thin_pool", "what is unknown is left out")
		assert.EqualValues(t, 1, reads.Load(), "a hung disk collects no readers")
	})
}

func TestASlowReadOfTheThinPoolsServesLaterScrapesForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, finish := newPool(1), make(chan struct{})
		defer close(finish)
		read := p.cfg.Fills
		p.cfg.Fills = func(ctx context.Context) (map[uuid.UUID]lvm.Fill, error) {
			<-finish
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			return read(ctx)
		}
		assert.NotContains(t, p.text(t), "thin_pool")
		finish <- struct{}{}
		synctest.Wait()
		assert.Contains(t, p.text(t), "thin_pool")
		<-time.After(fillsLife)
		assert.NotContains(t, p.text(t), "thin_pool")
	})
}

func TestNoLabelTakesACallersText(t *testing.T) {
	p := newPool(0)
	p.request(http.MethodDelete, "/v1/volumes/chosen1", http.StatusNoContent)
	p.request(http.MethodDelete, "/v1/volumes/chosen2", http.StatusNoContent)
	p.request(http.MethodDelete, "/v1/volumes/chosen3", http.StatusServiceUnavailable)
	p.request("CHOSEN", "/v1/volumes/chosen4", http.StatusMethodNotAllowed)
	p.request(http.MethodPost, "/chosen5", http.StatusNotFound)
	text := p.text(t)
	assertLines(t, text, `http_requests_total{code="204",method="DELETE",route="/v1/volumes/{volume}"} 2`,
		`http_requests_total{code="404",method="other",route="other"} 1`, "operations_in_progress 0",
		`operations_total{operation="VolumeDelete",outcome="done"} 2`, `operations_total{operation="VolumeDelete",outcome="failed"} 1`)
	assert.NotContains(t, strings.ToLower(text), "chosen")
}

// fullScrape has a clock of its own, by which no read of the thin pools is late.
func fullScrape(t *testing.T) (text string) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(1)
		p.request(http.MethodDelete, "/v1/volumes/v0", http.StatusNoContent)
		text = p.text(t)
	})
	return text
}

func namesIn(t *testing.T, pattern, file string) (names []string) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	require.NotEmpty(t, names)
	return names
}

func TestEveryMetricThatARuleNamesExistsAndEveryAlertIsTested(t *testing.T) {
	text := fullScrape(t)
	for _, name := range namesIn(t, `(bricklayer_\w+)`, alerts) {
		assert.Contains(t, text, "# TYPE "+name+" ")
	}
	assert.Subset(t, namesIn(t, `alertname="(\w+)"`, alertTests), namesIn(t, `alert: (\w+)`, alerts))
}

func TestTheManualNamesEveryMetric(t *testing.T) {
	quoted := namesIn(t, "`(\\w+)`", "../../docs/monitoring.md")
	for _, match := range regexp.MustCompile("# TYPE "+prefix+`(\w+)`).FindAllStringSubmatch(fullScrape(t), -1) {
		assert.Contains(t, quoted, match[1])
	}
}

func TestPromtoolAcceptsTheMetricsAndTheRules(t *testing.T) {
	promtool.Run(t, fullScrape(t), "check", "metrics")
	promtool.Run(t, "", "check", "rules", alerts)
	promtool.Run(t, "", "test", "rules", alertTests)
}

// BenchmarkAScrapeOf1000Volumes leaves out the peers' own work on their reports.
func BenchmarkAScrapeOf1000Volumes(b *testing.B) {
	p := newPool(1000)
	for b.Loop() {
		b.ReportMetric(float64(strings.Count(p.text(b), "\n"+prefix)), "series")
	}
}
