package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Node is a host of a pool, with or without a daemon.
type Node struct {
	Host host.Host

	t T
	// mounts holds the volumes that the scenario has mounted here.
	mounts    []*Mount
	nextMount int
}

// Name returns the host's name.
func (n *Node) Name() string { return n.Host.Name() }

// Try runs a command. A non-zero exit status is an error.
func (n *Node) Try(ctx context.Context, args ...string) (host.Result, error) {
	return n.run(ctx, host.Command{Args: args})
}

func (n *Node) run(ctx context.Context, cmd host.Command) (host.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return host.Run(ctx, n.Host, cmd)
}

// Run runs a command that must succeed, and returns its output.
func (n *Node) Run(args ...string) string {
	n.t.Helper()
	result, err := n.Try(n.t.Context(), args...)
	require.NoError(n.t, err)
	return strings.TrimRight(result.Stdout, "\n")
}

// Background starts a command that runs until it is signalled or the host goes.
func (n *Node) Background(args ...string) host.Process {
	n.t.Helper()
	process, err := n.Host.Start(host.Command{Args: args})
	require.NoError(n.t, err)
	return process
}

// WriteFile makes or overwrites a file and syncs it.
func (n *Node) WriteFile(file, content string) {
	n.t.Helper()
	require.NoError(n.t, n.write(n.t.Context(), file, content))
}

func (n *Node) write(ctx context.Context, file, content string) error {
	_, err := n.run(ctx, host.Command{
		Args:  []string{"dd", "of=" + file, "bs=128k", "iflag=fullblock", "conv=fsync", "status=none"},
		Stdin: strings.NewReader(content),
	})
	return err
}

// Install puts a program of the real machine in the host's BinDir. A process
// that runs an earlier one of that name is not disturbed.
func (n *Node) Install(name, source string) {
	n.t.Helper()
	target, err := n.Host.OutsidePath(path.Join(host.BinDir, name))
	require.NoError(n.t, err)
	next := target + ".next"
	// A link lets all hosts share one copy in memory.
	if os.Link(source, next) != nil {
		require.NoError(n.t, runOutside(n.t.Context(), "cp", source, next))
	}
	require.NoError(n.t, os.Rename(next, target))
	// Renaming one link of a file over another leaves both.
	if err := os.Remove(next); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(n.t, err)
	}
}

// Process is an entry of a host's process table.
type Process struct {
	PID int
	// State is the letter that ps(1) shows, such as S, T or Z.
	State string
	Name  string
	Args  []string
}

// Processes lists the host's processes that have one of the given names.
func (n *Node) Processes(names ...string) []Process {
	n.t.Helper()
	processes, err := n.processes(n.t.Context(), names...)
	require.NoError(n.t, err)
	return processes
}

func (n *Node) processes(ctx context.Context, names ...string) ([]Process, error) {
	result, err := n.Try(ctx, "ps", "-eww", "-o", "pid=,state=,comm=,args=")
	if err != nil {
		return nil, err
	}
	var processes []Process
	for line := range strings.Lines(result.Stdout) {
		fields := strings.Fields(line)
		if len(fields) < 4 || !slices.Contains(names, fields[2]) {
			continue
		}
		pid, err := strconv.Atoi(fields[0])
		if err != nil {
			return nil, fmt.Errorf("read the output of ps: %w", err)
		}
		processes = append(processes, Process{PID: pid, State: fields[1], Name: fields[2], Args: fields[3:]})
	}
	return processes, nil
}

// Kill sends SIGKILL to a process of the host and waits until it is reaped.
func (n *Node) Kill(pid int) {
	n.t.Helper()
	require.Greater(n.t, pid, 1, "not the id of a process that may be killed")
	n.Run("kill", "-KILL", strconv.Itoa(pid))
	Eventually(n.t, fmt.Sprintf("process %d is gone from %s", pid, n.Name()), func(ctx context.Context) error {
		_, err := n.Try(ctx, "test", "!", "-e", fmt.Sprintf("/proc/%d", pid))
		return err
	})
}

// Hang stops a process until it is killed or gets SIGCONT.
func (n *Node) Hang(pid int) {
	n.t.Helper()
	n.Run("kill", "-STOP", strconv.Itoa(pid))
	n.awaitStop(pid)
}

// awaitStop follows a SIGSTOP. A process's threads run on until one of them has taken that.
func (n *Node) awaitStop(pid int) {
	n.t.Helper()
	Eventually(n.t, fmt.Sprintf("process %d of %s stops", pid, n.Name()), func(ctx context.Context) error {
		_, err := n.Try(ctx, "sh", "-c", fmt.Sprintf("grep -qs '^State:.T' /proc/%d/task/*/status", pid))
		return err
	})
}
