package store_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func claimOne(ctx context.Context, s *store.Store, dev state.Device) error {
	_, err := s.Update(ctx, func(c *store.Change) error {
		d, _ := c.Device(dev.PeerID, dev.ID)
		d.Claimed++
		c.Put(d)
		return nil
	})
	return err
}

func TestRacingUpdatesThroughSeveralPeersEachApplyOnce(t *testing.T) {
	dev := state.Device{ID: uuid.New(), PeerID: uuid.New()}
	etcd := storetest.Start(t, dev)
	stores := []*store.Store{etcd.Store(uuid.New()), etcd.Store(uuid.New()), etcd.Store(uuid.New())}

	var group errgroup.Group
	for i := range 90 {
		group.Go(func() error { return claimOne(t.Context(), stores[i%3], dev) })
	}
	require.NoError(t, group.Wait())
	for _, s := range stores {
		snap, err := s.Sync(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 90, snap.Devices()[0].Claimed)
	}
}

// lossyKV loses the next commit, either on its way in or on its way back.
type lossyKV struct {
	clientv3.KV
	armed   *atomic.Bool
	arrives bool
}

type lossyTxn struct {
	clientv3.Txn
	kv lossyKV
}

func (kv lossyKV) Txn(ctx context.Context) clientv3.Txn { return lossyTxn{kv.KV.Txn(ctx), kv} }
func (t lossyTxn) If(cs ...clientv3.Cmp) clientv3.Txn   { return lossyTxn{t.Txn.If(cs...), t.kv} }
func (t lossyTxn) Else(ops ...clientv3.Op) clientv3.Txn { return lossyTxn{t.Txn.Else(ops...), t.kv} }
func (t lossyTxn) Commit() (*clientv3.TxnResponse, error) {
	if !t.kv.armed.Swap(false) {
		return t.Txn.Commit()
	}
	if t.kv.arrives {
		_, _ = t.Txn.Commit()
	}
	return nil, context.DeadlineExceeded
}

func TestACommitWhoseRequestOrAnswerIsLostAppliesOnce(t *testing.T) {
	for _, arrives := range []bool{false, true} {
		dev := state.Device{ID: uuid.New(), PeerID: uuid.New()}
		cfg := storetest.Start(t, dev).Config(uuid.New())
		var armed atomic.Bool
		cfg.Client.KV = lossyKV{cfg.Client.KV, &armed, arrives}
		s := storetest.Run(t, store.Open(cfg))

		armed.Store(true)
		require.NoError(t, claimOne(t.Context(), s, dev))
		require.False(t, armed.Load())
		require.EqualValues(t, 1, s.Snapshot().Devices()[0].Claimed)
	}
}

func TestAPlanRunsAgainWhenWhatItKeptHasChanged(t *testing.T) {
	peer := state.Peer{ID: uuid.New()}
	for name, tc := range map[string]struct {
		keep  func(*store.Change)
		rival any
	}{
		"an absent record": {func(c *store.Change) { c.Keep(peer) }, peer},
		"the peers":        {(*store.Change).KeepPeers, peer},
		"a peer's devices": {func(c *store.Change) { c.KeepDevicesOf(peer.ID) }, state.Device{ID: uuid.New(), PeerID: peer.ID}},
	} {
		t.Run(name, func(t *testing.T) {
			etcd := storetest.Start(t)
			s, other := etcd.Store(uuid.New()), etcd.Store(uuid.New())
			runs := 0
			_, err := s.Update(t.Context(), func(c *store.Change) error {
				if runs++; runs == 1 {
					storetest.Put(t, other, tc.rival)
				}
				tc.keep(c)
				c.Put(state.Volume{Name: "v"})
				return nil
			})
			require.NoError(t, err)
			require.Equal(t, 2, runs)
		})
	}
}

func TestAFailedPlanWritesNothingAndSnapshotsNeverChange(t *testing.T) {
	s := storetest.Start(t).Store(uuid.New())
	before := s.Snapshot()
	refusal := errors.New("no")
	_, err := s.Update(t.Context(), func(c *store.Change) error {
		c.Put(state.Volume{Name: "refused"})
		require.Len(t, c.Volumes(), 1)
		return refusal
	})
	require.ErrorIs(t, err, refusal)

	after := storetest.Put(t, s, state.Volume{Name: "v"})
	require.Empty(t, before.Volumes())
	require.Equal(t, []state.Volume{{Name: "v"}}, after.Volumes())
}

func TestASubscriberSeesTheNetChange(t *testing.T) {
	s := storetest.Start(t, state.Volume{Name: "old"}).Store(uuid.New())
	sub := s.Subscribe()
	defer sub.Close()
	_, events := sub.Take()
	require.Contains(t, events, store.Event{New: state.Volume{Name: "old"}})

	storetest.Put(t, s, state.Volume{Name: "brief"}, state.Volume{Name: "old", Capacity: 1})
	_, err := s.Update(t.Context(), func(c *store.Change) error {
		c.Delete(state.Volume{Name: "brief"})
		return nil
	})
	require.NoError(t, err)
	<-sub.Ready()
	_, events = sub.Take()
	require.Equal(t, []store.Event{{Old: state.Volume{Name: "old"}, New: state.Volume{Name: "old", Capacity: 1}}}, events)
}

func TestWithoutQuorumChangesFailAndReadsAreStaleEvenAfterARestart(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t)
	cfg := etcd.Config(uuid.New())
	cfg.Journal = filepath.Join(t.TempDir(), "journal")
	s := storetest.Run(t, store.Open(cfg))
	storetest.Put(t, s, state.Volume{Name: "v"})
	etcd.Stop()

	_, err := s.Update(t.Context(), func(*store.Change) error { return nil })
	require.ErrorIs(t, err, store.ErrNoQuorum)
	require.False(t, s.Quorate())
	snap, stale := s.Read(t.Context())
	require.True(t, stale)
	require.Len(t, snap.Volumes(), 1)

	// A torn last line costs only itself, and another generation sees nothing.
	file, err := os.OpenFile(cfg.Journal, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString(`{"format":1,"ep`)
	require.NoError(t, errors.Join(err, file.Close()))
	require.Len(t, store.Open(cfg).Snapshot().Volumes(), 1)
	cfg.Epoch.Generation++
	require.Empty(t, store.Open(cfg).Snapshot().Volumes())

	etcd.Resume()
	_, err = s.Wait(t.Context(), func(*store.Snapshot) bool { return s.Quorate() })
	require.NoError(t, err)
	require.Len(t, storetest.Put(t, s, state.Volume{Name: "w"}).Volumes(), 2)
}

func TestAnOldGenerationCanNeitherReadNorWrite(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t)
	old := etcd.Store(uuid.New())
	cfg := etcd.Config(uuid.New())
	cfg.Epoch.Generation++
	recovered := store.Open(cfg)

	_, err := old.Update(t.Context(), func(c *store.Change) error {
		require.NoError(t, recovered.Found(t.Context(), func(*store.Change) {}))
		c.Put(state.Volume{Name: "v"})
		return nil
	})
	require.ErrorIs(t, err, store.ErrNoQuorum)
	require.Empty(t, storetest.Run(t, recovered).Snapshot().Volumes())
}

func TestReadsKeepUpInAnEtcdThatOthersWriteTo(t *testing.T) {
	cfg := storetest.Start(t).Config(uuid.New())
	s := storetest.Run(t, store.Open(cfg))
	resp, err := cfg.Client.Put(t.Context(), "/someone/else", "x")
	require.NoError(t, err)
	snap, err := s.Sync(t.Context())
	require.NoError(t, err)
	require.Equal(t, resp.Header.Revision, snap.Revision)
}

func TestANewerFormatIsRefused(t *testing.T) {
	etcd := storetest.Start(t, state.Pool{Format: state.Format + 1})
	require.ErrorIs(t, store.Open(etcd.Config(uuid.New())).Run(t.Context()), store.ErrNewerFormat)
}

func TestALeaseLastsAsLongAsItsHolder(t *testing.T) {
	s := storetest.Start(t).Store(uuid.New())
	lease := state.Lease{PeerID: uuid.New(), Run: uuid.New(), PID: 7}
	held := func(snap *store.Snapshot) bool {
		stored, _ := snap.Lease(lease.PeerID)
		return stored == lease
	}
	ctx, release := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.HoldLease(ctx, lease, time.Minute)
	}()
	_, err := s.Wait(t.Context(), held)
	require.NoError(t, err)

	release()
	<-done
	snap, err := s.Sync(t.Context())
	require.NoError(t, err)
	require.False(t, held(snap))
}

// rottenKV changes a text in what it loads, as a member with bad bytes would.
type rottenKV struct {
	clientv3.KV
	rotten *atomic.Bool
}

func (kv rottenKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	resp, err := kv.KV.Get(ctx, key, opts...)
	if err == nil && kv.rotten.Load() {
		for _, found := range resp.Kvs {
			found.Value = bytes.ReplaceAll(found.Value, []byte("honest"), []byte("rotten"))
		}
	}
	return resp, err
}

func TestWhatWasLoadedFromADamagedMemberGoesWithItsSeat(t *testing.T) {
	dev, seat := state.Device{ID: uuid.New(), PeerID: uuid.New(), Path: "/honest"}, state.Seat{PeerID: uuid.New(), MemberID: 1}
	cfg := storetest.Start(t, dev, seat).Config(uuid.New())
	var rotten atomic.Bool
	rotten.Store(true)
	cfg.Client.KV = rottenKV{cfg.Client.KV, &rotten}
	s := storetest.Run(t, store.Open(cfg))
	require.Equal(t, "/rotten", s.Snapshot().Devices()[0].Path)

	rotten.Store(false)
	_, err := s.Update(t.Context(), func(c *store.Change) error {
		c.Delete(seat)
		return nil
	})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = s.Wait(ctx, func(snap *store.Snapshot) bool { return snap.Devices()[0].Path == "/honest" })
	require.NoError(t, err)
}
