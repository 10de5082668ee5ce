package mesh

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
)

// withContact returns a mesh that has just heard from its one contact.
func withContact() (*Mesh, *contact) {
	log, _ := test.NewNullLogger()
	m, peer := New(Config{Lease: 5 * time.Second, Log: log}), uuid.New()
	m.SetContacts(map[uuid.UUID]string{peer: "b:24008"}, true)
	m.record(m.contacts[peer], time.Now(), Heartbeat{}, nil)
	return m, m.contacts[peer]
}

func TestOfTwoProbesTheNewerCountsWhicheverEndsFirst(t *testing.T) {
	type result struct {
		beat Heartbeat
		err  error
	}
	quorate, cutOff := result{beat: Heartbeat{Quorate: true}}, result{beat: Heartbeat{CutOff: true}}
	refused, unanswered := result{err: syscall.ECONNREFUSED}, result{err: context.DeadlineExceeded}
	for name, c := range map[string]struct{ older, newer result }{
		"it has lost quorum":  {quorate, cutOff},
		"it has stopped":      {quorate, refused},
		"it has started":      {refused, quorate},
		"it has thawed":       {unanswered, quorate},
		"its host is back up": {unanswered, refused},
	} {
		for _, order := range [][2]int{{0, 1}, {1, 0}} {
			synctest.Test(t, func(t *testing.T) {
				m, peer := withContact()
				results, sent := [2]result{c.older, c.newer}, [2]time.Time{time.Now(), time.Now().Add(time.Millisecond)}
				time.Sleep(time.Second)
				for _, i := range order {
					m.record(peer, sent[i], results[i].beat, results[i].err)
				}
				seen, answered := m.Status(peer.id), c.newer.err == nil
				assert.Equal(t, answered, seen.Reachable, "%s, ending in the order %v", name, order)
				assert.Equal(t, !answered, seen.Refused, "%s, ending in the order %v", name, order)
				if answered {
					assert.Equal(t, c.newer.beat, seen.Heartbeat, "%s, ending in the order %v", name, order)
				}
			})
		}
	}
}

func TestASilentPeerIsGivenUpAtTheSecondProbeThatTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, peer := withContact()
		for _, reachable := range []bool{true, false} {
			sent := time.Now()
			time.Sleep(m.probeTimeout())
			m.record(peer, sent, Heartbeat{}, context.DeadlineExceeded)
			seen := m.Status(peer.id)
			assert.Equal(t, reachable, seen.Reachable)
			assert.False(t, seen.Prompt)
		}
	})
}

func TestALargePoolSpacesItsProbesAndSendsThemOffTheBeat(t *testing.T) {
	for _, pool := range []struct {
		lease    time.Duration
		contacts int
		interval time.Duration
		onBeat   bool
	}{
		{5 * time.Second, 2, 400 * time.Millisecond, true},
		{5 * time.Second, 20, 400 * time.Millisecond, true},
		{5 * time.Second, 21, 420 * time.Millisecond, false},
		{5 * time.Second, 100, 2 * time.Second, false},
		{2 * time.Minute, 100, 48 * time.Second, false},
	} {
		interval, onBeat := probeInterval(pool.lease, pool.contacts)
		assert.Equal(t, pool.interval, interval, "%+v", pool)
		assert.Equal(t, pool.onBeat, onBeat, "%+v", pool)
	}
}
