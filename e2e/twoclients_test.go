package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestANameThatAnotherClientGaveToANewFileNoLongerLeadsToTheOldOne(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	rotator := a.Mount(a, "data")
	// The kernel forgets a name after a second. Without that cache there is no need to wait.
	const dir = "/mnt/reader"
	p.Client.Run("mount", "--mkdir", "-t", "glusterfs", "-o", "entry-timeout=0,attribute-timeout=0", "a:/data", dir)
	a.WriteFile(rotator.Dir+"/log", "0")
	require.Equal(t, "0", p.Client.Run("cat", dir+"/log"))
	for n := 1; n <= 5; n++ {
		old := fmt.Sprintf("/log.%d", n)
		a.Run("mv", rotator.Dir+"/log", rotator.Dir+old)
		a.WriteFile(rotator.Dir+"/log", fmt.Sprint(n))
		require.Equal(t, fmt.Sprintf("%d%d", n-1, n), p.Client.Run("cat", dir+old, dir+"/log"))
	}
	p.Client.Run("umount", dir)
}
