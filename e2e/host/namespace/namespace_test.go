package namespace

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

func TestAHostOnlyReadsTheMachinesProgramsAndAddsNoInterfaceToIt(t *testing.T) {
	if err := Check(); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip(err)
	}
	n, err := New(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	a, err := n.AddHost("a")
	require.NoError(t, err)
	run := func(args ...string) string {
		result, err := host.Run(t.Context(), a, host.Command{Args: args})
		require.NoError(t, err)
		return result.Stdout
	}

	require.Equal(t, "glusterd2\n", run("ls", "/var/lib"), "nothing of the machine's /var/lib shows")
	require.Contains(t, run("grep", " /usr ", "/proc/mounts"), " ro,")
	for _, name := range []string{bridge, "port0"} {
		_, err := net.InterfaceByName(name)
		require.Error(t, err, name)
	}
}
