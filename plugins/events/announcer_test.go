package events

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

func second(n int) time.Time { return time.Unix(1000+int64(n), 0) }

// announcedBy has an announcer hear what others announced, and then announce what is due.
func announcedBy(d *announcer, s position, now time.Time, others ...*announcer) []string {
	for _, other := range others {
		for _, e := range other.history.since(Cursor{}) {
			d.hear(e)
		}
	}
	s.informed = now
	return namesOf(d.due(s, now))
}

func allNotice(e api.Event) (a, b, c *announcer) {
	a, b, c = newAnnouncer(uuid.New()), newAnnouncer(uuid.New()), newAnnouncer(uuid.New())
	for _, d := range []*announcer{a, b, c} {
		if subject, _ := subjectOf(e); subject != "" {
			d.observe(e, second(0))
		} else {
			d.notice(e, second(0))
		}
	}
	return a, b, c
}

func TestOnePeerAnnouncesWhatAllNotice(t *testing.T) {
	created := api.Event{ID: uuid.New(), Name: api.EventVolumeCreated}
	once := []string{created.Name}

	t.Run("the leader", func(t *testing.T) {
		a, b, _ := allNotice(created)
		require.Empty(t, announcedBy(b, position{}, second(0)))
		require.Equal(t, once, announcedBy(a, position{leader: true}, second(0)))
		require.Empty(t, announcedBy(b, position{}, second(60), a))
		require.Empty(t, b.held)
		require.Equal(t, a.history.since(Cursor{}), b.history.since(Cursor{}))
	})
	t.Run("its successor, once it has asked the others", func(t *testing.T) {
		_, b, _ := allNotice(created)
		require.Empty(t, b.due(position{leader: true, informed: second(1)}, second(2)))
		require.Equal(t, once, announcedBy(b, position{leader: true}, second(3)))
	})
	t.Run("the next in line if the leader missed it", func(t *testing.T) {
		_, b, c := allNotice(created)
		require.Empty(t, announcedBy(c, position{ahead: 1}, second(10)))
		require.Equal(t, once, announcedBy(b, position{}, second(10)))
		require.Empty(t, announcedBy(c, position{ahead: 1}, second(20), b))
	})
	t.Run("not a peer that is catching up", func(t *testing.T) {
		a, _, _ := allNotice(created)
		require.Empty(t, announcedBy(a, position{cutOff: true}, second(1)))
	})
	t.Run("the first peer without quorum, at once", func(t *testing.T) {
		a, b, _ := allNotice(api.Event{Name: api.EventQuorumLost})
		require.Empty(t, announcedBy(b, position{cutOff: true, ahead: 1}, second(0)))
		require.Equal(t, []string{api.EventQuorumLost}, announcedBy(a, position{cutOff: true}, second(0)))
		require.Empty(t, announcedBy(b, position{cutOff: true, ahead: 1}, second(60), a))
	})
}

func TestPeersThatDisagreeSayTheirViewOnce(t *testing.T) {
	about := aboutPeer(state.Peer{ID: uuid.New()})
	online, offline := newEvent(api.EventPeerOnline, about, ""), newEvent(api.EventPeerOffline, about, "")
	a, b := newAnnouncer(uuid.New()), newAnnouncer(uuid.New())
	var said []string
	for now := 0; now < 100; now += 10 {
		a.observe(online, second(now))
		// Its clock is ahead.
		b.observe(offline, second(now+500))
		said = append(said, announcedBy(a, position{leader: true}, second(now), b)...)
		said = append(said, announcedBy(b, position{}, second(now+500), a)...)
	}
	require.Equal(t, []string{offline.Name}, said)

	a.observe(offline, second(100))
	a.observe(online, second(101))
	require.Equal(t, []string{online.Name}, announcedBy(a, position{leader: true}, second(101)))
	require.Equal(t, []string{offline.Name, online.Name}, namesOf(a.history.since(Cursor{})))
}

func TestMemoryIsBoundedAndTheOldestEventsGo(t *testing.T) {
	d := newAnnouncer(uuid.New())
	oldest := api.Event{ID: uuid.New(), Timestamp: second(0)}
	d.hear(oldest)
	for n := range historySize + 10 {
		d.hear(api.Event{ID: uuid.New(), Timestamp: second(n + 1)})
		d.notice(api.Event{}, second(n))
	}
	require.Len(t, d.held, historySize)
	require.Len(t, d.history.has, historySize)
	require.Equal(t, second(11), d.history.since(Cursor{})[0].Timestamp)

	cursor, late := d.history.end, api.Event{ID: uuid.New(), Timestamp: second(500)}
	for _, e := range []api.Event{oldest, late, late} {
		d.hear(e)
	}
	require.Equal(t, []api.Event{late}, d.history.since(cursor))
	cursor.History = uuid.New()
	require.Len(t, d.history.since(cursor), historySize, "a cursor from before a restart")
}
