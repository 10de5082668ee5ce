package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func waitingFor(t *testing.T, plans ...func(*Change)) (updates []*update) {
	for _, plan := range plans {
		u := &update{offers: make(chan *Change), planned: make(chan bool, 1), done: make(chan outcome, 1)}
		go func() {
			select {
			case c := <-u.offers:
				plan(c)
				u.planned <- !c.Empty()
			case <-t.Context().Done():
			}
		}()
		updates = append(updates, u)
	}
	return updates
}

func TestWaitingUpdatesShareOneCommitWithinItsLimits(t *testing.T) {
	read := func(*Change) {}
	write := func(volumes, bytes int) func(*Change) {
		return func(c *Change) {
			for range volumes {
				c.Put(state.Volume{Name: fmt.Sprint(len(c.Volumes())), Login: state.Login{Password: strings.Repeat("x", bytes)}})
			}
		}
	}
	updates := waitingFor(t, read, write(60, 0), read, write(60, 0), write(1, 0), read)
	g := planGroup(NewSnapshot(), updates)
	require.Len(t, updates[0].done, 1, "it saw nothing that may yet fail")
	require.Equal(t, []*update{updates[1], updates[3]}, g.writers)
	require.Equal(t, updates[2:3], g.readers)
	require.Equal(t, updates[4:], g.rest)
	require.Len(t, g.change.operations(""), sharedGuards)

	for _, large := range []func(*Change){write(sharedGuards+1, 0), write(1, sharedBytes)} {
		g = planGroup(NewSnapshot(), waitingFor(t, large, write(1, 0)))
		require.Len(t, g.writers, 1)
		require.Len(t, g.rest, 1)
	}
}

func TestAChangeLetsPassOnlyEarlierTicketsThatItWouldUpset(t *testing.T) {
	dev := state.Device{ID: uuid.New(), PeerID: uuid.New()}
	c := &committer{Store: &Store{cfg: Config{Self: uuid.UUID{0x55}}}, lapsed: map[string]int64{tickets + "lapsed": 1}}
	ahead := func(held map[string]ticket) string {
		snap := NewSnapshot()
		for peer, record := range held {
			snap.tree.ReplaceOrInsert(entry{key: tickets + peer, record: record, revision: 1})
		}
		change := NewChange(snap)
		change.Put(dev)
		found, _ := c.ticketAhead(change, 10)
		return strings.TrimPrefix(found.key, tickets)
	}
	same := []string{keyOf(dev)}
	require.Equal(t, "b", ahead(map[string]ticket{"a": {9, same}, "b": {8, same}, "c": {9, same}}))
	require.Equal(t, "a", ahead(map[string]ticket{"a": {9, []string{under(devices, dev.PeerID)}}}))
	require.Equal(t, "1", ahead(map[string]ticket{"1": {10, same}}), "a tie goes by id")
	require.Empty(t, ahead(map[string]ticket{
		"9": {10, same}, "later": {11, same}, "lapsed": {1, same}, c.cfg.Self.String(): {1, same},
		"elsewhere": {1, []string{poolKey, peers}},
	}))
}

func TestASharedCommitNamesTheRequestBehindEachRecord(t *testing.T) {
	for _, requests := range []map[string]string{{"a": ""}, {"a": "1"}, {"a": "1", "b": "1", "c d": "2", "e": ""}, {"a": "", "b": "", "c": "1"}} {
		named := newReceipt(requests).authors()
		for key, request := range requests {
			require.Equal(t, request, named.behind(key))
		}
	}
}
