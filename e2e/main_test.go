// Package e2e holds the scenarios that drive real daemons, bricks and mounts
// from outside. Each has hosts of its own, so that they can run in parallel.
package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host/drivers"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// deviceSize holds several volumes of pool.VolumeSize.
const deviceSize = 512 * pool.MiB

// rig is set before any test runs, unless this machine cannot run hosts.
var rig *pool.Rig

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if filepath.Base(os.Args[0]) == sinkName {
		return serveSink(os.Args[1])
	}
	driver, err := drivers.Chosen()
	if err != nil {
		m.Run()
		return nil
	}
	if rig, err = pool.NewRig(context.Background(), driver); err != nil {
		return err
	}
	m.Run()
	return rig.Close()
}

// newPool begins a scenario.
func newPool(t *testing.T, spec pool.Spec) *pool.Pool {
	t.Helper()
	drivers.Need(t)
	t.Parallel()
	return rig.New(t, spec)
}

// newPoolAlone begins a scenario that holds the pool to a short time limit. It
// runs before the parallel ones, whose load would be timed too.
func newPoolAlone(t *testing.T, spec pool.Spec) *pool.Pool {
	t.Helper()
	drivers.Need(t)
	return rig.New(t, spec)
}

// threePeers begins a scenario with the usual pool: a device a peer, and a client.
func threePeers(t *testing.T) (p *pool.Pool, a, b, c *pool.Peer) {
	t.Helper()
	p = newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true})
	return p, p.Peers[0], p.Peers[1], p.Peers[2]
}

// requireRefusal requires a 4xx answer whose message has each of the words.
func requireRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	var refusal *client.Error
	require.ErrorAs(t, err, &refusal)
	require.GreaterOrEqual(t, refusal.Status, http.StatusBadRequest, err)
	require.Less(t, refusal.Status, http.StatusInternalServerError, err)
	for _, word := range words {
		require.Contains(t, refusal.Message, word)
	}
}

// requireEmpty requires that no volume exists and no space is claimed.
func requireEmpty(t *testing.T, via *pool.Peer) {
	t.Helper()
	volumes, err := via.API.Volumes(t.Context(), client.Filter{})
	require.NoError(t, err)
	require.Empty(t, volumes)
	for _, device := range devices(t, via) {
		require.Zero(t, device.UsedSize, "%+v", device)
	}
}

func devices(t *testing.T, via *pool.Peer) []api.Device {
	t.Helper()
	all, err := via.API.Devices(t.Context())
	require.NoError(t, err)
	return all
}

// awaitVolumeStatus waits until a started volume's status is as ok wants it. A
// single read would not do: it leaves out a peer that takes a second to report.
func awaitVolumeStatus(t *testing.T, via *pool.Peer, volume, what string, ok func(api.VolumeStatus) bool) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("volume %s %s", volume, what), func(ctx context.Context) error {
		status, err := via.API.VolumeStatus(ctx, volume)
		if err == nil && !ok(status) {
			return fmt.Errorf("its status is %+v", status)
		}
		return err
	})
}

// requireOnEveryBrick requires that each copy of a replicated volume has the files.
func requireOnEveryBrick(p *pool.Pool, volume api.Volume, files pool.Files) {
	for _, peer := range p.Peers {
		peer.RequireFiles(peer.BrickIn(volume).Path, files)
	}
}
