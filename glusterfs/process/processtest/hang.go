package processtest

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Hang stops a process, and returns once none of its threads runs. Until the thread
// that got the signal has had a processor, the others go on answering.
func Hang(t *testing.T, pid int) {
	t.Helper()
	require.NoError(t, unix.Kill(pid, unix.SIGSTOP))
	Eventually(t, func(c *assert.CollectT) {
		threads, err := procfs.AllThreads(pid)
		require.NoError(c, err)
		for _, thread := range threads {
			stat, err := thread.Stat()
			require.NoError(c, err)
			require.Equal(c, "T", stat.State)
		}
	})
}
