package hangup

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestOnlyThisPeersOwnClientsAreHungUpOn(t *testing.T) {
	testns.Require(t, "sh")
	dir := t.TempDir()
	for _, name := range []string{install.ClientProgram, install.HealProgram} {
		require.NoError(t, os.Symlink("/bin/sh", filepath.Join(dir, name)))
	}
	start := func(name string, namespaces uintptr, args ...string) int {
		cmd := exec.Command(filepath.Join(dir, name), append([]string{"-c", "echo; read line"}, args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
		in, err := cmd.StdinPipe()
		require.NoError(t, err)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
		_, err = bufio.NewReader(out).ReadByte()
		require.NoError(t, err)
		return cmd.Process.Pid
	}
	clients := Clients{Volumes: []string{"data"}, SelfHeal: start(install.ClientProgram, 0, "--process-name", "glustershd")}
	assert.True(t, clients.include(clients.SelfHeal))
	assert.True(t, clients.include(start(install.HealProgram, 0)))
	assert.True(t, clients.include(start(install.ClientProgram, 0, "--volfile-id=/data")))
	assert.False(t, clients.include(start(install.ClientProgram, 0, "--volfile-id=/other")), "a mount of another volume")
	assert.False(t, clients.include(start(install.ClientProgram, syscall.CLONE_NEWNET, "--volfile-id=/data")), "a mount in another network")
	assert.False(t, clients.include(start(install.ClientProgram, 0, "--process-name", "glustershd")), "another's self-heal daemon")
}
