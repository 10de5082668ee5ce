package clients

import (
	"context"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Outdated lists the connections of the processes that have none from the rebuild's
// volfile. An idle mount keeps those of its earlier graph as well, and changes
// over before its next operation.
func Outdated(subvol state.Subvol, connections []rpc.Connection) []rpc.Connection {
	informed := map[string]bool{}
	for _, c := range connections {
		if current, _ := volfile.ReadConnection(subvol, c.Translator); current {
			informed[c.Process] = true
		}
	}
	return slices.DeleteFunc(connections, func(c rpc.Connection) bool { return informed[c.Process] })
}

// Identify lists the processes that have some of a brick's connections.
func Identify(
	ctx context.Context, runner *process.Runner, b *process.Brick, subvol state.Subvol, connections []rpc.Connection,
) []wire.Client {
	var processes []string
	for _, c := range connections {
		processes = append(processes, c.Process)
	}
	programs := runner.Programs(ctx, b, processes)
	var clients []wire.Client
	for _, c := range connections {
		client := wire.Client{Host: c.Host, PID: c.PID}
		_, client.Healer = volfile.ReadConnection(subvol, c.Translator)
		if name, ok := strings.CutPrefix(programs[c.Process], "gfapi."); ok {
			client.Program = name
		}
		if !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	return clients
}
