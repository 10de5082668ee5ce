package listen

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCallersCanTakeAtMostHalfOfTheOpenFiles(t *testing.T) {
	for _, files := range []uint64{leastFiles - 1, 4096, 20000, FilesWanted(), math.MaxUint64} {
		l := LimitsFor(files)
		require.LessOrEqual(t, l.descriptors(), files/2)
		require.GreaterOrEqual(t, min(l.Requests, l.peer.Strangers, l.etcd.Strangers, l.etcd.Proved), 7, files)
		require.Equal(t, files >= FilesWanted(), l == FullLimits(), files)
	}
}
