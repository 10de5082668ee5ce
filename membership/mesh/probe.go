package mesh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

const heartbeat Procedure[probe, Heartbeat] = "heartbeat"

type probe struct {
	From    Heartbeat `json:"from"`
	Examine bool      `json:"examine,omitempty"`
}

// A peer is given up after two probes' worth of silence: 3 s at the default
// lease. One slow answer is not enough.
func (m *Mesh) probeTimeout() time.Duration { return max(time.Second, m.cfg.Lease*3/10) }

// probeInterval grows with the pool, to bound what a peer sends: 50 probes a
// second at the default lease, and fewer with a longer one. Only a pool too
// small for that bound probes on the beat: in a large one, every probe of every
// peer would go out in the same instant.
func probeInterval(lease time.Duration, contacts int) (interval time.Duration, onBeat bool) {
	least, spread := min(400*time.Millisecond, lease/5), time.Duration(contacts)*max(20*time.Millisecond, lease/250)
	return max(least, spread), spread <= least
}

// Watch probes every contact until ctx ends.
func (m *Mesh) Watch(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		m.mu.Lock()
		for _, c := range m.contacts {
			if c.stop == nil {
				var watching context.Context
				watching, c.stop = context.WithCancel(ctx)
				wg.Go(func() { m.watch(watching, c) })
			}
		}
		m.mu.Unlock()
		select {
		case <-m.added:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mesh) watch(ctx context.Context, c *contact) {
	defer c.client.CloseIdleConnections()
	var hurried sync.WaitGroup
	defer hurried.Wait()
	for {
		m.mu.Lock()
		c.asked = time.Now()
		interval, onBeat := probeInterval(m.cfg.Lease, len(m.contacts))
		m.mu.Unlock()

		// News of the peer must not wait for a probe that went out before it.
		done := make(chan struct{})
		hurried.Go(func() {
			defer close(done)
			m.probe(ctx, c, false)
		})
		select {
		case <-done:
		case <-c.wake:
			continue
		}
		m.mu.Lock()
		c.asked = time.Time{}
		m.mu.Unlock()

		if onBeat {
			interval = wake.UntilBeat(interval)
		}
		select {
		case <-time.After(interval):
		case <-c.wake:
		case <-ctx.Done():
			return
		}
	}
}

// Probe asks a peer for a heartbeat now, and reports whether it gave one.
func (m *Mesh) Probe(ctx context.Context, peer uuid.UUID, examine bool) (Heartbeat, bool) {
	m.mu.Lock()
	c, ok := m.contacts[peer]
	m.mu.Unlock()
	if !ok {
		return Heartbeat{}, false
	}
	return m.probe(ctx, c, examine)
}

// Answers probes a peer until it answers or is given up. Unlike one probe, it
// does not take a slow peer for a dead one.
func (m *Mesh) Answers(ctx context.Context, peer uuid.UUID) bool {
	for {
		if _, ok := m.Probe(ctx, peer, false); ok || !m.Status(peer).Reachable {
			return ok
		}
		select {
		case <-time.After(m.probeTimeout() / 10):
		case <-ctx.Done():
			return false
		}
	}
}

// ProbeAll probes all contacts at once, and returns the heartbeats that came.
func (m *Mesh) ProbeAll(ctx context.Context, examine bool) map[uuid.UUID]Heartbeat {
	return m.ProbeSome(ctx, examine, func(PeerStatus) bool { return true })
}

// ProbeSome is ProbeAll for the contacts that pass a test.
func (m *Mesh) ProbeSome(ctx context.Context, examine bool, wanted func(PeerStatus) bool) map[uuid.UUID]Heartbeat {
	var (
		mu    sync.Mutex
		wg    sync.WaitGroup
		beats = map[uuid.UUID]Heartbeat{}
	)
	for id, seen := range m.Statuses() {
		if !wanted(seen) {
			continue
		}
		wg.Go(func() {
			if beat, ok := m.Probe(ctx, id, examine); ok {
				mu.Lock()
				defer mu.Unlock()
				beats[id] = beat
			}
		})
	}
	wg.Wait()
	return beats
}

// Announce has the contacts probed now, and so tells them this peer's news.
func (m *Mesh) Announce() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.contacts {
		if c.status.Reachable {
			wake.Nudge(c.wake)
		}
	}
}

// Removed reports whether a probe failed because this peer was removed.
func Removed(err error) bool {
	var f *failure
	return errors.As(err, &f) && f.status == http.StatusGone
}

// ProbeAt asks whether a peer answers at an address, and records nothing.
func (m *Mesh) ProbeAt(ctx context.Context, peer uuid.UUID, address string) (Heartbeat, error) {
	client := m.client(peer)
	defer client.CloseIdleConnections()
	return m.exchange(ctx, client, address, probe{})
}

// CheckDuplicate fails if this peer answers at an address that it has had, from a run
// other than the given one: then one of the two runs on a copy of the state directory.
func (m *Mesh) CheckDuplicate(ctx context.Context, run uuid.UUID, address string) error {
	if address == "" {
		return nil
	}
	if beat, err := m.ProbeAt(ctx, m.cfg.Self, address); err == nil && beat.Run != run {
		return fmt.Errorf("this peer is already running at %s; stop that daemon, or give this one an empty state directory", address)
	}
	return nil
}

func (m *Mesh) exchange(ctx context.Context, client *http.Client, address string, p probe) (Heartbeat, error) {
	ctx, cancel := context.WithTimeout(ctx, m.probeTimeout())
	defer cancel()
	var beat Heartbeat
	err := m.post(ctx, client, address, string(heartbeat), p, &beat)
	return beat, err
}

func (m *Mesh) probe(ctx context.Context, c *contact, examine bool) (Heartbeat, bool) {
	m.mu.Lock()
	address := c.address
	m.mu.Unlock()

	sent := time.Now()
	var beat Heartbeat
	var err error
	if c.id == m.cfg.Self {
		beat = m.cfg.Heartbeat(ctx, examine)
	} else {
		beat, err = m.exchange(ctx, c.client, address, probe{From: m.cfg.Heartbeat(ctx, false), Examine: examine})
	}

	var f *failure
	switch {
	case err != nil && ctx.Err() != nil:
		// The caller gave up, which says nothing of the peer.
		return beat, false
	case errors.As(err, &f) && f.status == http.StatusGone && f.Generation >= m.cfg.Generation:
		m.cfg.OnRemoved()
	case err == nil && beat.Generation > m.cfg.Generation:
		m.cfg.OnGeneration(beat.Generation)
	}
	if err == nil && beat.Generation != m.cfg.Generation {
		err = errors.New("the peer is in another generation of the pool")
	}
	m.record(c, sent, beat, err)
	return beat, err == nil
}

// record takes in the result of a probe. Probes overlap and end in any order,
// so it drops one that went out before another whose result it has.
func (m *Mesh) record(c *contact, sent time.Time, beat Heartbeat, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if sent.Before(c.sent) {
		return
	}
	c.sent = sent
	before := c.status
	if err == nil {
		beat.Member.Healthy, beat.DuplicateAt = false, ""
		c.status = PeerStatus{Heartbeat: beat, Heard: time.Now(), Reachable: true, Prompt: true}
		if !before.Reachable {
			c.reachable, c.giveUp = context.WithCancel(context.Background())
		}
	} else {
		c.status.Prompt = false
		c.status.Refused = errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, identity.ErrStranger)
		if c.status.Refused || time.Since(before.Heard) >= 2*m.probeTimeout() {
			c.lose()
			c.tryOtherAddress()
		}
	}

	log := m.cfg.Log.WithField("peer", c.status.Name).WithField("address", c.address)
	if before.Reachable && !c.status.Reachable {
		log.WithError(err).Warn("a peer stopped answering")
	} else if !before.Reachable && c.status.Reachable && c.id != m.cfg.Self {
		log.Info("a peer answers")
	}
	if before.withoutCounters() != c.status.withoutCounters() {
		close(m.changed)
		m.changed = make(chan struct{})
	}
}

func (c *contact) tryOtherAddress() {
	for _, address := range []string{c.recorded, c.announced} {
		if address != "" && address != c.address {
			c.address = address
			return
		}
	}
}

// withoutCounters leaves out what differs from one heartbeat to the next anyway.
func (s PeerStatus) withoutCounters() PeerStatus {
	s.Heard, s.Backup, s.Prompt = time.Time{}, time.Time{}, false
	s.Member.Index, s.Member.Size, s.Member.InUse = 0, 0, 0
	return s
}

// answerProbe does not count the caller as heard: that it reaches this peer
// does not show that this peer reaches it. Its news only brings a probe forward.
func (m *Mesh) answerProbe(ctx context.Context, p probe) (Heartbeat, error) {
	if p.From.Generation > m.cfg.Generation {
		m.cfg.OnGeneration(p.From.Generation)
	}
	var duplicate string
	if p.From.Generation == m.cfg.Generation && p.From.PeerID != m.cfg.Self {
		m.mu.Lock()
		c := m.contact(p.From.PeerID, p.From.PeerAddress)
		c.announced = p.From.PeerAddress
		news := PeerStatus{Heartbeat: p.From, Reachable: true}.withoutCounters()
		if news != c.told {
			if !c.status.Reachable {
				c.address = c.announced
			}
			wake.Nudge(c.wake)
		}
		c.told = news
		if c.status.Reachable && c.status.Run != p.From.Run {
			duplicate = c.address
		}
		m.mu.Unlock()
	}
	beat := m.cfg.Heartbeat(ctx, p.Examine)
	beat.DuplicateAt = duplicate
	return beat, nil
}
