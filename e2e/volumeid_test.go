package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// A client that learns the id from its bricks notes it while other threads compare it.
func TestAMountHasItsVolumesIDFromTheFirstHandshakeOnAndKeepsIt(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1})
	a := p.Peers[0]
	// With one brick, no other handshake can have told the id.
	create := append([]string{"volume", "create", "--force", "data"}, bricksOf("data", "0")...)
	a.CLI(create...)
	id := a.Start("data").ID
	old := a.Mount(a, "data")
	require.Equal(t, id.String(), a.Run("cat", old.Dir+"/.meta/graphs/active/data-client-0/options/volume-id"))

	a.Stop("data")
	a.Delete("data")
	awaitProblems(t, p, a)
	a.Run("rm", "-r", host.DiskDir+"/data-0")
	a.CLI(create...)
	a.Start("data")
	a.WriteFile(a.Mount(a, "data").Dir+"/file", "new")
	pool.Eventually(t, "the brick turns the old mount away", func(ctx context.Context) error {
		_, err := a.Try(ctx, "grep", "-r", "Volume-ID different", host.GlusterLogDir)
		return err
	})
	_, err := a.Try(t.Context(), "cat", old.Dir+"/file")
	require.ErrorContains(t, err, "not connected")
	old.Unmount()
}
