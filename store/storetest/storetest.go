// Package storetest gives tests stores on a real, single-member etcd.
package storetest

import (
	"context"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Etcd is a running etcd that holds one founded pool.
type Etcd struct {
	Epoch store.Epoch

	t      testing.TB
	config *embed.Config
	server *embed.Etcd
}

// Start starts an etcd that lasts until the test ends, and founds a pool with
// the given records.
func Start(t testing.TB, records ...any) *Etcd {
	// The directory of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "etcd")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })

	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(dir, "data")
	cfg.ListenClientUrls = []url.URL{{Scheme: "unix", Host: filepath.Join(dir, "client")}}
	cfg.ListenPeerUrls = []url.URL{{Scheme: "unix", Host: filepath.Join(dir, "peer")}}
	cfg.TickMs, cfg.ElectionMs, cfg.UnsafeNoFsync = 10, 100, true
	cfg.MaxTxnOps, cfg.MaxRequestBytes = store.MaxTxnOps, store.MaxRequestBytes
	cfg.EnableGRPCGateway = false
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())

	e := &Etcd{Epoch: store.Epoch{Pool: uuid.New(), Generation: 1}, t: t, config: cfg}
	e.Resume()
	t.Cleanup(e.Stop)

	require.NoError(t, store.Open(e.Config(uuid.New())).Found(t.Context(), func(c *store.Change) {
		c.Put(state.Pool{Format: state.Format, ID: e.Epoch.Pool, Generation: 1, Voters: 1})
		for _, record := range records {
			c.Put(record)
		}
	}))
	return e
}

// Stop stops etcd, which its stores see as a loss of quorum.
func (e *Etcd) Stop() {
	if e.server != nil {
		e.server.Server.Stop()
		e.server.Close()
		e.server = nil
	}
}

// Resume starts etcd again after Stop.
func (e *Etcd) Resume() {
	server, err := embed.StartEtcd(e.config)
	require.NoError(e.t, err)
	<-server.Server.ReadyNotify()
	e.server = server
}

// Config returns what one peer needs to open a store, with a client of its own.
func (e *Etcd) Config(self uuid.UUID) store.Config {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"unix://" + e.config.ListenClientUrls[0].Host},
		Logger:    zap.NewNop(),
	})
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = client.Close() })
	log := logrus.New()
	log.SetOutput(io.Discard)
	return store.Config{Client: client, Epoch: e.Epoch, Self: self, Log: log}
}

// Store returns one peer's store, which is in step and runs until the test ends.
func (e *Etcd) Store(self uuid.UUID) *store.Store { return Run(e.t, store.Open(e.Config(self))) }

// Run runs a store until the test ends, and returns it once it is in step.
func Run(t testing.TB, s *store.Store) *store.Store {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		require.NoError(t, <-done)
	})
	_, err := s.Sync(ctx)
	require.NoError(t, err)
	return s
}

// Put commits the records.
func Put(t testing.TB, s *store.Store, records ...any) *store.Snapshot {
	snap, err := s.Update(t.Context(), func(c *store.Change) error {
		for _, record := range records {
			c.Put(record)
		}
		return nil
	})
	require.NoError(t, err)
	return snap
}
