// Package events tells what happens in the pool: as a list, and to webhooks.
//
// Events are never stored. Each peer derives them from the changes of the
// records and from its probes, one peer announces each, and the peers copy each
// other's announcements. So they cost a change nothing, and work without quorum.
package events

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// lookInterval spaces the looks at the probes.
	lookInterval = 200 * time.Millisecond
	// A peer asks the others for their announcements at busyInterval while it
	// holds events, and otherwise at idleInterval.
	busyInterval = 500 * time.Millisecond
	idleInterval = 5 * time.Second
)

// Peers is this peer's view of the others, and its way to reach them.
type Peers interface {
	// Leads reports whether this peer leads the store.
	Leads() bool
	// Answers reports whether a peer answers probes, and whether it ever has.
	Answers(peer uuid.UUID) (answers, known bool)
	// News calls Plugin.News on another peer.
	News(ctx context.Context, peer uuid.UUID, q Query) (News, error)
	// Try calls Plugin.Try on a peer, which may be this one.
	Try(ctx context.Context, peer uuid.UUID, hook state.Webhook) error
}

// Config is what a Plugin needs.
type Config struct {
	Self  uuid.UUID
	Store *store.Store
	Peers Peers
	// TTL is how long an event is listed.
	TTL     time.Duration
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Plugin serves the routes of events and webhooks.
type Plugin struct {
	cfg     Config
	changes *store.Subscription
	sender  *webhookSender

	// mu is never held during a call or a delivery.
	mu        sync.Mutex
	announcer *announcer
	cursors   map[uuid.UUID]Cursor
	informed  time.Time
}

// New returns a Plugin. Its owner must also call Run.
func New(cfg Config) *Plugin {
	return &Plugin{
		cfg: cfg, changes: cfg.Store.SubscribeToNews(), sender: newWebhookSender(cfg.Log),
		announcer: newAnnouncer(cfg.Self), cursors: map[uuid.UUID]Cursor{},
	}
}

// Run notices, announces and delivers events until ctx ends. It needs no quorum.
func (p *Plugin) Run(ctx context.Context) {
	defer p.changes.Close()
	defer p.sender.close()
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { p.runExchange(ctx) })

	controller.New(controller.Config[controller.Only]{
		Name:    "events",
		Sources: []controller.Source[controller.Only]{controller.OnChange(p.changes.Ready, controller.Only{})},
		Metrics: p.cfg.Metrics,
		Reconcile: func(context.Context, controller.Only) (controller.Result, error) {
			p.step()
			return controller.Result{After: wake.UntilBeat(lookInterval)}, nil
		},
	}).Run(ctx)
}

// step notices what has changed, and announces what is this peer's to announce.
func (p *Plugin) step() {
	leader := p.cfg.Peers.Leads()
	p.mu.Lock()
	defer p.mu.Unlock()
	before, snap, changes := p.changes.TakeBoth()
	now, peers := time.Now(), snap.Peers()
	for _, e := range derive(before, snap, changes) {
		p.announcer.notice(e, now)
	}
	s := position{leader: leader, cutOff: p.cfg.Store.CutOff(), informed: p.informed}
	for _, peer := range peers {
		switch answers, known := p.cfg.Peers.Answers(peer.ID); {
		case peer.ID == p.cfg.Self:
			p.observeQuorum(peer, s.cutOff, now)
		case answers:
			if !p.announcer.seen[peer.ID.String()] {
				p.announcer.observe(newEvent(api.EventPeerOnline, aboutPeer(peer), "%s is online", peer.Name), now)
			}
			if bytes.Compare(peer.ID[:], p.cfg.Self[:]) < 0 {
				s.ahead++
			}
		case known && !peer.Leaving:
			p.announcer.observe(newEvent(api.EventPeerOffline, aboutPeer(peer), "%s is offline", peer.Name), now)
		}
	}
	p.announcer.keepOnly(peers)
	p.sender.send(snap.Webhooks(), p.announcer.due(s, now)...)
}

func (p *Plugin) observeQuorum(self state.Peer, cutOff bool, now time.Time) {
	if cutOff {
		p.announcer.observe(newEvent(api.EventQuorumLost, aboutPeer(self), "%s reaches no quorum of the store, and refuses changes",
			self.Name), now)
	} else if p.cfg.Store.Quorate() {
		p.announcer.observe(newEvent(api.EventQuorumRegained, aboutPeer(self), "%s reaches a quorum of the store again", self.Name), now)
	}
}

// Tell announces what happened to the process of one of this peer's bricks. It
// does not wait.
func (p *Plugin) Tell(name string, b state.Brick, cause error) {
	if b.ID == uuid.Nil {
		return // No record names the brick.
	}
	what := "started"
	if cause != nil {
		what = "ended unasked: " + cause.Error()
	} else if name == api.EventDaemonStopped {
		what = "stopped"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Taken before the lock, it could lack a webhook that step has queued
	// events for since, and the sender would drop those.
	snap := p.cfg.Store.Snapshot()
	owner, _ := snap.Peer(b.PeerID)
	e := p.announcer.stamp(newEvent(name, aboutBrick(b, owner), "the brick of %s on %s %s", b.VolumeName, owner.Name, what), time.Now())
	p.announcer.hear(e)
	p.sender.send(snap.Webhooks(), e)
}
