package pool

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// FaultMessage is what a program prints after Break.
const FaultMessage = "injected fault"

// Fault is a program that was made unusable on one host, until Mend or a power
// cut. Processes that already run it are not disturbed.
type Fault struct {
	node    *Node
	program string
	// file is the program's real file, with links resolved.
	file string
}

// Break makes every run of a program fail with FaultMessage.
func (n *Node) Break(program string) *Fault {
	n.t.Helper()
	script := "/run/broken-" + program
	n.WriteFile(script+".runs", "")
	n.WriteFile(script, "#!/bin/sh\necho \"${0##*/} $(date +%s%N)\" >>"+script+".runs\necho "+FaultMessage+" >&2\nexit 1\n")
	n.Run("chmod", "+x", script)
	return n.cover(program, script)
}

// Hide leaves no executable file under a program's name.
func (n *Node) Hide(program string) *Fault {
	n.t.Helper()
	n.WriteFile("/run/hidden-"+program, "")
	return n.cover(program, "/run/hidden-"+program)
}

func (n *Node) cover(program, with string) *Fault {
	n.t.Helper()
	file := n.Run("sh", "-c", `realpath -e "$(command -v "$1")"`, "sh", program)
	n.Run("mount", "--bind", with, file)
	return &Fault{node: n, program: program, file: file}
}

// Runs returns when a broken program was run, oldest first.
func (f *Fault) Runs(ctx context.Context) ([]time.Time, error) {
	result, err := f.node.Try(ctx, "cat", "/run/broken-"+f.program+".runs")
	if err != nil {
		return nil, err
	}
	var runs []time.Time
	for line := range strings.Lines(result.Stdout) {
		// Other programs may be links to the same file.
		if text, ok := strings.CutPrefix(line, f.program+" "); ok {
			nanoseconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
			if err != nil {
				return nil, err
			}
			runs = append(runs, time.Unix(0, nanoseconds))
		}
	}
	return runs, nil
}

// Mend brings the real program back.
func (f *Fault) Mend() {
	f.node.t.Helper()
	f.node.Run("umount", "--lazy", f.file)
}

// ShutPort drops the host's traffic to a TCP port, its own or another host's,
// until the returned function is called or the power is cut.
func (n *Node) ShutPort(port uint16) (reopen func()) {
	n.t.Helper()
	table := fmt.Sprintf("inet shut%d", port)
	n.Run("nft", "add table "+table)
	for _, hook := range []string{"input", "output"} {
		n.Run("nft", fmt.Sprintf("add chain %[1]s %[2]s { type filter hook %[2]s priority 0; }; add rule %[1]s %[2]s tcp dport %[3]d drop", table, hook, port))
	}
	return func() {
		n.t.Helper()
		n.Run("nft", "delete table "+table)
	}
}
