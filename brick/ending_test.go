package brick

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// killAtNextOrder takes the place of a process's socket, so that the process dies
// with an order unanswered.
func killAtNextOrder(t *testing.T, socket string, victim *process.Process) {
	dir, err := os.Open(filepath.Dir(socket))
	require.NoError(t, err)
	defer dir.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/trap", dir.Fd())})
	require.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	require.NoError(t, os.Rename(filepath.Join(dir.Name(), "trap"), socket))
	done := make(chan struct{})
	t.Cleanup(func() { _ = listener.Close(); <-done })
	go func() {
		defer close(done)
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			assert.NoError(t, unix.Kill(victim.PID(), unix.SIGKILL))
			select {
			case <-victim.Done():
			case <-t.Context().Done():
			}
			assert.NoError(t, conn.Close())
		}
	}()
}

func TestABrickWhoseProcessDiesInTheAttachSaysHowItDied(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 61, 0)
	first := p.tenant("first")
	running := p.local.Table.Get(first.brick.ID).Process
	id, _ := running.MuxID()
	killAtNextOrder(t, filepath.Join(p.cfg.RunDir, "bricks", "shared-"+id.String()+".socket"), running.Process)

	_, bricks := p.pool.create("second", state.Started)
	require.Regexp(t, "did not start: .* was ended by SIGKILL", p.await(bricks[0], "it starts at the second try", isOnline).LastError)
}

func TestASelfHealDaemonThatDiesInAnOrderIsNotReplacedInSilence(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 62, 2)
	a := pl.peers[0]
	logged := logtest.NewLocal(a.cfg.Log.WithFields(nil).Logger)
	first, _ := pl.create("first", state.Started)
	pl.eventually("the daemon has the volume", func() bool { return a.running.selfHeal.Heal(t.Context(), first.ID, false) == nil })
	daemon := a.running.selfHeal.Daemon()
	killAtNextOrder(t, filepath.Join(a.cfg.RunDir, "glustershd", "glustershd.socket"), daemon)

	pl.create("second", state.Started)
	pl.eventually("the log says how it ended", func() bool {
		return slices.ContainsFunc(logged.AllEntries(), func(e *logrus.Entry) bool {
			return strings.Contains(fmt.Sprint(e.Data[logrus.ErrorKey]), fmt.Sprintf("process %d was ended by SIGKILL", daemon.PID()))
		})
	})
}

func TestAVisitThatFailsSaysHowItsClientEnded(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 63, 0)
	id := volfile.TrustedClientID(p.tenant("visited").Name)

	unusable := func(volume string) error {
		return p.Runner.WithInternalMount(t.Context(), volfile.TrustedClientID(volume), func(*os.File) error {
			t.Errorf("volume %s was visited", volume)
			return nil
		})
	}
	require.ErrorContains(t, unusable("unknown"), "visit-unknown.log")

	v, bricks := p.pool.create("down", state.Created)
	p.converge(v)
	obstacle := filepath.Join(bricks[0].Path, ".glusterfs", "indices")
	require.NoError(t, os.Remove(obstacle))
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	p.pool.setState(v, state.Started)
	p.converge(v)
	err := unusable("down")
	require.ErrorIs(t, err, unix.ENOTCONN)
	require.NotContains(t, err.Error(), "the client ended", "only the visit ended it")

	require.Equal(t, assert.AnError, p.Runner.WithInternalMount(t.Context(), id, func(*os.File) error { return assert.AnError }))

	err = p.Runner.WithInternalMount(t.Context(), id, func(root *os.File) error {
		require.NoError(t, unix.Kill(childWithArgument(t, filepath.Join(p.cfg.LogDir, "visit-visited.log")), unix.SIGABRT))
		var err error
		p.pool.eventually("the mount is lost", func() bool {
			err = unix.Fstatfs(int(root.Fd()), new(unix.Statfs_t))
			return err != nil
		})
		return err
	})
	require.ErrorContains(t, err, "crashed, signal received: 6")
}

// childWithArgument returns the id of a process that the test started.
func childWithArgument(t *testing.T, argument string) (pid int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range lines {
		line, _ := os.ReadFile(file)
		status, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "status"))
		if slices.Contains(strings.Split(string(line), "\x00"), argument) &&
			strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", os.Getpid())) {
			_, err := fmt.Sscanf(file, "/proc/%d/cmdline", &pid)
			require.NoError(t, err)
		}
	}
	require.NotZero(t, pid)
	return pid
}
