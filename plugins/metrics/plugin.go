// Package metrics serves Prometheus metrics. Each peer describes the pool as it
// sees it, and its own requests, devices and bricks.
package metrics

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A read of the thin pools may take longer than a scrape can wait. It goes on
// for at most fillsLimit, and later scrapes show its figures for fillsLife.
const (
	fillsLimit = 30 * time.Second
	fillsLife  = 2 * time.Minute
)

// Config is what a Plugin needs.
type Config struct {
	Self   uuid.UUID
	Status func(context.Context) membership.Status
	// Backup is when the pool's newest backup was made, or zero.
	Backup func() time.Time
	Peers  transaction.Peers
	Health func(*store.Snapshot, state.Volume, transaction.Answers) api.Health
	// Fills describes this peer's thin pools.
	Fills func(context.Context) (map[uuid.UUID]lvm.Fill, error)
	// Others are the metrics of other plugins.
	Others []prometheus.Collector
	Log    logrus.FieldLogger
}

// Plugin serves the metrics.
type Plugin struct {
	cfg      Config
	registry *prometheus.Registry
	requests requests
	// looks lets scrapes that overlap share one survey, and one read of the
	// thin pools, which a hung disk can hold up for good.
	looks     singleflight.Group
	lastFills atomic.Pointer[reading]
}

// reading is the outcome of one read of the thin pools.
type reading struct {
	fills map[uuid.UUID]lvm.Fill
	at    time.Time
}

// New returns a Plugin.
func New(cfg Config) *Plugin {
	p := &Plugin{cfg: cfg, registry: prometheus.NewRegistry()}
	p.requests = newRequests(p.registry)
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	p.registry.MustRegister(cfg.Others...)
	return p
}

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	return []rest.Route{{
		Name: "Metrics", Description: "Show the metrics, for Prometheus",
		Method: http.MethodGet, Path: "/metrics", Handler: p.scrape, Access: rest.Viewer,
	}}
}

func (p *Plugin) scrape(w http.ResponseWriter, r *http.Request) error {
	shared, _, _ := p.looks.Do("survey", func() (any, error) {
		// Others may join, so the survey does not end with its first caller.
		return p.survey(context.WithoutCancel(r.Context())), nil
	})
	s, pool := shared.(survey), prometheus.NewRegistry()
	if err := pool.Register(s); err != nil {
		return err
	}
	rest.MarkStale(w, s.Stale)
	promhttp.HandlerFor(prometheus.Gatherers{p.registry, pool}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}

func (p *Plugin) survey(ctx context.Context) survey {
	s := survey{Status: p.cfg.Status(ctx), self: p.cfg.Self, backup: p.cfg.Backup(), health: p.cfg.Health, online: map[uuid.UUID]bool{}}
	var peers []uuid.UUID
	for _, peer := range s.Snapshot.Peers() {
		peers, s.online[peer.ID] = append(peers, peer.ID), p.cfg.Peers.Online(peer.ID)
	}
	var q wire.Query
	if !s.Stale {
		q.Revision = s.Snapshot.Revision
	}
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	var disks sync.WaitGroup
	if slices.ContainsFunc(s.Snapshot.BricksOf(s.self), func(b state.Brick) bool { return b.Provisioner == state.LVM }) {
		disks.Go(func() { s.fills = p.fills(ctx) })
	}
	s.answers = transaction.Gather(ctx, ownUsage{p.cfg.Peers, s.self}, peers, q)
	disks.Wait()
	return s
}

// fills returns nil if no recent read of the thin pools has finished.
func (p *Plugin) fills(ctx context.Context) map[uuid.UUID]lvm.Fill {
	select {
	case <-p.looks.DoChan("fills", func() (any, error) { return struct{}{}, p.readFills(ctx) }):
	case <-ctx.Done():
	}
	if last := p.lastFills.Load(); last != nil && time.Since(last.at) < fillsLife {
		return last.fills
	}
	return nil
}

func (p *Plugin) readFills(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fillsLimit)
	defer cancel()
	began := time.Now()
	fills, err := p.cfg.Fills(ctx)
	if err != nil {
		p.cfg.Log.WithError(err).Warn("the metrics lack the thin pools")
	}
	p.lastFills.Store(&reading{fills, began})
	return err
}

// ownUsage asks only this peer for the figures of its file systems.
type ownUsage struct {
	transaction.Peers
	self uuid.UUID
}

func (o ownUsage) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	q.Usage = peer == o.self
	return o.Peers.Ask(ctx, peer, q)
}
