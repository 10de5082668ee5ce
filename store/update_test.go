package store_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func ticketsIn(t *testing.T, cfg store.Config) (n int) {
	resp, err := cfg.Client.Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	require.NoError(t, err)
	for _, kv := range resp.Kvs {
		if strings.Contains(string(kv.Key), "/turns/") {
			n++
		}
	}
	return n
}

// A plan that has a rival win twice leaves its peer with a ticket.
func TestAPeerThatKeepsLosingIsWaitedForButNotForEver(t *testing.T) {
	for _, givesUp := range []bool{false, true} {
		dev := state.Device{ID: uuid.New(), PeerID: uuid.New()}
		etcd := storetest.Start(t, dev)
		cfg := etcd.Config(uuid.New())
		slow, rival := storetest.Run(t, store.Open(cfg)), etcd.Store(uuid.New())
		refusal, runs := errors.New("no"), 0
		_, err := slow.Update(t.Context(), func(c *store.Change) error {
			runs++
			require.Equal(t, runs > 2, ticketsIn(t, cfg) == 1)
			if runs <= 3 {
				// The third time this peer hangs with its ticket, which lapses.
				require.NoError(t, claimOne(t.Context(), rival, dev))
			} else if givesUp {
				return refusal
			}
			d, _ := c.Device(dev.PeerID, dev.ID)
			d.Claimed += 10
			c.Put(d)
			return nil
		})
		want := 13
		if givesUp {
			require.ErrorIs(t, err, refusal)
			want = 3
		} else {
			require.NoError(t, err)
		}
		require.Equal(t, 4, runs)
		// Any update that follows finds the ticket gone, or takes it away.
		snap := storetest.Put(t, slow, state.Volume{Name: "v"})
		require.EqualValues(t, want, snap.Devices()[0].Claimed)
		require.Zero(t, ticketsIn(t, cfg))
	}
}

func TestRacingUpdatesNeverOverdrawAndARefusalRestsOnWhatWasCommitted(t *testing.T) {
	dev := state.Device{ID: uuid.New(), PeerID: uuid.New(), Total: 40}
	etcd := storetest.Start(t, dev)
	stores := []*store.Store{etcd.Store(uuid.New()), etcd.Store(uuid.New()), etcd.Store(uuid.New())}
	full := errors.New("full")
	var granted atomic.Int32
	var group errgroup.Group
	for i := range 64 {
		group.Go(func() error {
			s, v := stores[i%3], state.Volume{Name: fmt.Sprint("v", i)}
			_, err := s.Update(t.Context(), func(c *store.Change) error {
				c.Put(v)
				d, _ := c.Device(dev.PeerID, dev.ID)
				if d.Free() == 0 {
					return full
				}
				d.Claimed++
				c.Put(d)
				return nil
			})
			snap := s.Snapshot()
			switch _, made := snap.Volume(v.Name); {
			case err == nil && made:
				granted.Add(1)
			case !errors.Is(err, full) || made || snap.Devices()[0].Free() != 0:
				return fmt.Errorf("%s: made is %t with %d free, after %w", v.Name, made, snap.Devices()[0].Free(), err)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.EqualValues(t, 40, granted.Load())
}

func TestAPlanThatPanicsOrIsCancelledHoldsUpNoOther(t *testing.T) {
	s := storetest.Start(t).Store(uuid.New())
	require.Panics(t, func() {
		_, _ = s.Update(t.Context(), func(c *store.Change) error {
			c.Put(state.Volume{Name: "half"})
			panic("a bug")
		})
	})
	ctx, cancel := context.WithCancel(t.Context())
	_, err := s.Update(ctx, func(*store.Change) error {
		cancel()
		return ctx.Err()
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, storetest.Put(t, s, state.Volume{Name: "v"}).Volumes(), 1)
}

func TestOnlyChangesToThePoolItselfCloseItsChannel(t *testing.T) {
	s := storetest.Start(t).Store(uuid.New())
	changed := s.PoolChanged()
	storetest.Put(t, s, state.Volume{Name: "v"}, state.Brick{}, state.Device{})
	require.Equal(t, changed, s.PoolChanged())
	storetest.Put(t, s, state.Peer{})
	require.NotEqual(t, changed, s.PoolChanged())
}

func TestTheJournalLosesNoChangeWhileItIsReplaced(t *testing.T) {
	cfg := storetest.Start(t).Config(uuid.New())
	cfg.Journal = filepath.Join(t.TempDir(), "journal")
	s := storetest.Run(t, store.Open(cfg))
	bulky := state.Volume{Name: "bulky", Metadata: map[string]string{"k": strings.Repeat("x", 200<<10)}}
	for i := range 10 {
		want := storetest.Put(t, s, bulky, state.Volume{Name: fmt.Sprint("v", i)}).Volumes()
		require.Len(t, store.Open(cfg).Snapshot().Volumes(), len(want))
	}
	want, err := s.Update(t.Context(), func(c *store.Change) error {
		c.Delete(bulky)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, want.Volumes(), store.Open(cfg).Snapshot().Volumes())
}
