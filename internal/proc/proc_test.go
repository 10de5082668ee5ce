package proc

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAProcessIsReadAsItRunsAsAZombieAndWhenGone(t *testing.T) {
	const name = "a) Z (b"
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Symlink("/bin/sh", filepath.Join(dir, name)))
	file, err := os.Create(filepath.Join(dir, "removed"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, os.Remove(file.Name()))

	cmd := exec.Command(filepath.Join(dir, name), "-c", "echo; read line", "--empty", "", "--full", "value", "--last", "")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{file}, &syscall.SysProcAttr{Setsid: true}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	defer in.Close()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	began := time.Now()
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadByte()
	require.NoError(t, err)
	pid := cmd.Process.Pid

	pids, err := PIDs()
	require.NoError(t, err)
	assert.Contains(t, pids, pid)
	status, err := StatusOf(pid)
	require.NoError(t, err)
	assert.WithinRange(t, status.Started, began.Add(-time.Minute), time.Now())
	assert.Equal(t, Status{Name: name, Parent: os.Getpid(), Leader: true, OurUser: true, Started: status.Started}, status)
	args, err := ArgsOf(pid)
	require.NoError(t, err)
	assert.Equal(t, []string{"", "value", ""}, []string{args.Value("--empty"), args.Value("--full"), args.Value("--last")})
	open, err := Descriptors(pid)
	require.NoError(t, err)
	assert.Equal(t, file.Name(), open[3])
	assert.True(t, SharesNetwork(pid))

	require.NoError(t, in.Close())
	require.NoError(t, unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	status, err = StatusOf(pid)
	require.NoError(t, err)
	assert.True(t, status.Zombie)
	args, err = ArgsOf(pid)
	require.NoError(t, err)
	assert.Empty(t, args)

	require.Error(t, cmd.Wait(), "it read no line")
	_, err = StatusOf(pid)
	assert.True(t, Ended(err), err)
	_, err = ArgsOf(pid)
	assert.True(t, Ended(err), err)
	_, err = Descriptors(pid)
	assert.True(t, Ended(err), err)
}
