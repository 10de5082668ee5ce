package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func namedPeer(name string) state.Peer {
	return state.Peer{ID: uuid.New(), Presence: state.Presence{Name: name}}
}

func leaseOf(peer state.Peer, format int) state.Lease {
	return state.Lease{PeerID: peer.ID, Run: uuid.New(), Format: format}
}

func TestTheFormatRisesOnlyWhenEveryPeerRunsADaemonThatKeepsIt(t *testing.T) {
	a, b, c := namedPeer("a"), namedPeer("b"), namedPeer("c")
	joining, leaving := b, b
	joining.Joining, leaving.Leaving = true, true
	const upgradeB, start = "upgrade glusterd2 on b", "start an upgraded glusterd2 on each offline peer, or remove it: "
	for name, tc := range map[string]struct {
		records []any
		advice  string
	}{
		"all upgraded":           {[]any{b, leaseOf(b, state.Format)}, ""},
		"one is later still":     {[]any{b, leaseOf(b, state.Format+1)}, ""},
		"a removed peer's lease": {[]any{leaseOf(b, 0)}, ""},
		"one publishes none":     {[]any{b, leaseOf(b, 0)}, upgradeB},
		"two publish none":       {[]any{b, leaseOf(b, 0), c, leaseOf(c, 0)}, upgradeB + ", c"},
		"an old one is joining":  {[]any{joining, leaseOf(b, 0)}, upgradeB},
		"an old one is leaving":  {[]any{leaving, leaseOf(b, 0)}, upgradeB},
		"one is offline":         {[]any{b}, start + "b"},
		"one is only invited":    {[]any{joining}, start + "b"},
		"one old, one offline":   {[]any{b, leaseOf(b, 0), c}, upgradeB + "; " + start + "c"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := state.Pool{Format: state.FirstFormat, Voters: 3}
			change := store.NewChange(store.NewSnapshot(append(tc.records, pool, a, leaseOf(a, state.Format))...))
			require.Error(t, change.RequireFormat(state.Format, "a feature"), "only the pool's own format lets a feature in")
			require.NoError(t, change.RequireFormat(state.FirstFormat, "a feature"))

			require.Equal(t, tc.advice == "", change.RaiseFormat())
			err := change.RequireFormat(state.Format, "a feature")
			if tc.advice == "" {
				assert.NoError(t, err)
				assert.Equal(t, state.Pool{Format: state.Format, Voters: 3}, change.Pool())
				assert.False(t, change.RaiseFormat())
				return
			}
			assert.True(t, change.Empty())
			assert.ErrorAs(t, err, new(*store.FormatError))
			assert.ErrorContains(t, err, "a feature needs format 2, and the pool has format 1: "+tc.advice)
		})
	}
}

func TestARiseIsVoidIfAnOlderDaemonGetsInFirst(t *testing.T) {
	a := namedPeer("a")
	for name, intruder := range map[string]any{"by joining": namedPeer("b"), "by a downgrade": leaseOf(a, 0)} {
		t.Run(name, func(t *testing.T) {
			etcd := storetest.Start(t, state.Pool{Format: state.FirstFormat}, a, leaseOf(a, state.Format))
			raiser, other := etcd.Store(uuid.New()), etcd.Store(uuid.New())
			var plans []bool
			snap, err := raiser.Update(t.Context(), func(c *store.Change) (err error) {
				if plans = append(plans, c.RaiseFormat()); len(plans) == 1 {
					_, err = other.Update(t.Context(), func(c *store.Change) error {
						c.Put(intruder)
						return nil
					})
				}
				return err
			})
			require.NoError(t, err)
			assert.Equal(t, []bool{true, false}, plans)
			assert.Equal(t, state.FirstFormat, snap.Format())
		})
	}
}

func TestTheJournalIsInThePoolsFormatAndOpensAcrossARise(t *testing.T) {
	a := namedPeer("a")
	cfg := storetest.Start(t, state.Pool{Format: state.FirstFormat}, a, leaseOf(a, state.Format)).Config(a.ID)
	cfg.Journal = filepath.Join(t.TempDir(), "journal")
	s := storetest.Run(t, store.Open(cfg))
	text, err := os.ReadFile(cfg.Journal)
	require.NoError(t, err)
	require.Regexp(t, `^{"format":1,`, string(text))

	_, err = s.Update(t.Context(), func(c *store.Change) error {
		c.RaiseFormat()
		return nil
	})
	require.NoError(t, err)
	reopened := store.Open(cfg).Snapshot()
	assert.Equal(t, state.Format, reopened.Format())
	assert.Equal(t, []state.Peer{a}, reopened.Peers())
}
