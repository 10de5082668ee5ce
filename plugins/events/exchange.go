package events

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// Query asks a peer for News.
type Query struct {
	After Cursor `json:"after"`
	// Revision is the store revision that the peer must have seen first, or 0.
	Revision int64 `json:"revision,omitempty"`
}

// News is the events that a peer has announced or heard of since a Cursor.
type News struct {
	Events []api.Event `json:"events"`
	End    Cursor      `json:"end"`
}

// News answers another peer.
func (p *Plugin) News(ctx context.Context, q Query) (News, error) {
	if _, err := p.cfg.Store.Reach(ctx, q.Revision); err != nil {
		return News{}, err
	}
	p.step()
	p.mu.Lock()
	defer p.mu.Unlock()
	return News{Events: p.announcer.history.since(q.After), End: p.announcer.history.end}, nil
}

// runExchange copies the other peers' announcements until ctx ends.
func (p *Plugin) runExchange(ctx context.Context) {
	var asked time.Time
	c := controller.New(controller.Config[controller.Only]{
		Name:    "event-exchange",
		Metrics: p.cfg.Metrics,
		Reconcile: func(ctx context.Context, _ controller.Only) (controller.Result, error) {
			began := time.Now()
			if p.exchange(ctx, asked) {
				asked = began
			}
			return controller.Result{After: wake.UntilBeat(busyInterval)}, nil
		},
	})
	c.Wake(controller.Only{}, controller.Background)
	c.Run(ctx)
}

// exchange asks the peers that are due, given when it last asked any, and reports whether it did.
func (p *Plugin) exchange(ctx context.Context, asked time.Time) bool {
	hubs := hubsIn(p.cfg.Store.Snapshot(), func(peer uuid.UUID) bool {
		answers, _ := p.cfg.Peers.Answers(peer)
		return answers || peer == p.cfg.Self
	})
	p.mu.Lock()
	// A peer asks everyone before it announces, and a hub does now and then.
	everyone := p.announcer.waits || p.informed.Before(p.announcer.leading) ||
		(slices.Contains(hubs, p.cfg.Self) && time.Since(p.informed) > idleInterval)
	routine := len(p.announcer.held) > 0 || time.Since(asked) > idleInterval
	p.mu.Unlock()
	if everyone {
		p.inform(ctx, 0)
	} else if routine {
		p.askEach(ctx, sourcesOf(p.cfg.Self, hubs), 0)
		p.step()
	}
	return everyone || routine
}

// inform asks the other peers for their news. It does not wait long for any.
func (p *Plugin) inform(ctx context.Context, revision int64) {
	began := time.Now()
	p.askEach(ctx, othersIn(p.cfg.Store.Snapshot(), p.cfg.Self), revision)
	p.mu.Lock()
	if ctx.Err() == nil && began.After(p.informed) {
		p.informed = began
	}
	p.mu.Unlock()
	p.step()
}

func (p *Plugin) askEach(ctx context.Context, peers []uuid.UUID, revision int64) {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	var asking sync.WaitGroup
	for _, peer := range peers {
		asking.Go(func() { p.ask(ctx, peer, revision) })
	}
	asking.Wait()
}

func (p *Plugin) ask(ctx context.Context, peer uuid.UUID, revision int64) {
	p.mu.Lock()
	q := Query{After: p.cursors[peer], Revision: revision}
	p.mu.Unlock()
	news, err := p.cfg.Peers.News(ctx, peer, q)
	if err != nil {
		return // What it has announced comes with its next answer, or through others.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range news.Events {
		p.announcer.hear(e)
	}
	p.cursors[peer] = news.End
}
