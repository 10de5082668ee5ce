package guest

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func needGuest(t *testing.T) {
	t.Helper()
	if err := Check(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
}

func TestACommandGetsItsDisksAndArgumentsAndItsFailureComesBack(t *testing.T) {
	needGuest(t)
	host := t.TempDir()
	out, err := Run(t.Context(), Config{Disks: []uint64{1 << 20, 2 << 20}, Env: []string{"WORD=it's $HOME"}}, "sh", "-c",
		`echo "$WORD"; blockdev --getsize64 "$1"; ls /dev/fuse /dev/loop-control /sys/class/net/lo/flags
		test -d "$2" && ! touch "$2/file" 2>/dev/null && exit 3`, "sh", Disk(1), HostPath(host))
	require.EqualError(t, err, "sh exited with status 3 in the guest")
	require.Equal(t, "it's $HOME\n2097152\n/dev/fuse\n/dev/loop-control\n/sys/class/net/lo/flags\n", string(out))
}

func TestAGuestThatIsCutShortIsNoSuccess(t *testing.T) {
	needGuest(t)
	_, err := Run(t.Context(), Config{}, "busybox", "poweroff", "-f")
	require.ErrorContains(t, err, "ended before its command did")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(ctx, Config{}, "true")
	require.ErrorIs(t, err, context.Canceled)
}
