package simulated

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/store"
)

const voters = 3

// startPool returns the peers of a new pool, the voters first, each with a device.
func startPool(ctx context.Context, b *testing.B, count int, report *progress) []*peer {
	dir, secret := b.TempDir(), []byte(rand.Text())
	peers := make([]*peer, count)
	for i := range peers {
		p := &peer{name: fmt.Sprint("peer", i), host: fmt.Sprintf("127.1.%d.%d", i/250, i%250+1), voter: i < voters}
		p.stateDir, p.runDir = filepath.Join(dir, p.name), filepath.Join("/run", p.name)
		var err error
		p.api, err = client.New([]string{p.host}, client.WithSecret(secret), client.WithTimeout(0))
		require.NoError(b, err)
		require.NoError(b, os.Mkdir(p.stateDir, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(p.stateDir, "auth"), secret, 0o600))
		peers[i] = p
	}

	b.Cleanup(func() { stop(peers) })

	join := func(p *peer) error {
		if err := p.start(ctx); err != nil {
			return err
		}
		var joined api.Peer
		err := until(ctx, func() error {
			known, err := p.api.Peers(ctx, client.Filter{})
			if err == nil && len(known) == 0 {
				return fmt.Errorf("%s has yet to open its store", p.name)
			} else if err == nil {
				joined = known[0]
			}
			return err
		})
		if err == nil && p != peers[0] {
			joined, err = peers[0].api.AddPeer(ctx, api.PeerAddRequest{Addresses: []string{p.host}})
		}
		if err == nil {
			_, err = peers[0].api.AddDevice(ctx, joined.ID,
				api.DeviceAddRequest{Device: "/stand-in", Provisioner: api.ProvisionerLoop, Size: 1 << 50})
		}
		return err
	}
	report.begin("joining the peers", count)
	require.NoError(b, eachPeer(peers[:voters], 1, report, join))
	require.NoError(b, eachPeer(peers[voters:], voters, report, join))
	return peers
}

// restart stops the pool and starts it again. It returns once every daemon has
// its bricks in place.
func restart(ctx context.Context, b *testing.B, peers []*peer, records *store.Snapshot, report *progress) {
	report.begin("starting the peers again", len(peers))
	stop(peers)
	// The voters come together, since none can do anything alone.
	require.NoError(b, eachPeer(peers, voters, report, func(p *peer) error {
		if err := p.start(ctx); err != nil {
			return err
		}
		if err := p.awaitOnline(ctx, []*peer{p}); err != nil {
			return err
		}
		return p.awaitBricks(ctx, records)
	}))
}

// awaitWhole returns once every peer sees every other online.
func awaitWhole(ctx context.Context, b *testing.B, peers []*peer, report *progress) {
	report.begin("waiting for the peers to see each other", len(peers))
	require.NoError(b, eachPeer(peers, 1, report, func(p *peer) error { return p.awaitOnline(ctx, peers) }))
}

// eachPeer does a job for so many peers at a time, in order, until one fails.
func eachPeer(peers []*peer, atOnce int, report *progress, job func(*peer) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, p := range peers {
		group.Go(func() error {
			if err := failed.Err(); err != nil {
				return err
			}
			if err := job(p); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			report.advance(1)
			return nil
		})
	}
	return group.Wait()
}
