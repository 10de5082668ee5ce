package rpc

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

const (
	procBrickStatus = 4
	statusOfClients = "2"
)

// Programs returns what the clients of the brick at path call themselves, by
// Connection.Process: "fuse", "glustershd", or "gfapi." and a program's name.
// name is as for Connections. A client that cannot be told apart is left out.
func (c Control) Programs(ctx context.Context, name, path string) (map[string]string, error) {
	before, err := c.metrics(ctx, name)
	if err != nil {
		return nil, err
	}
	status, err := c.brickOp(ctx, procBrickStatus, path, dict{"cmd": statusOfClients, "brick-name": path}.encode(), nil)
	if err != nil {
		return nil, err
	}
	after, err := c.metrics(ctx, name)
	if err != nil {
		return nil, err
	}
	return matchPrograms(before, status, after), nil
}

// traffic is how many bytes a connection has read and written.
type traffic struct{ read, written uint64 }

func (t traffic) atMost(other traffic) bool {
	return t.read <= other.read && t.written <= other.written
}

// trafficIn reads metrics by the ids of their connections.
func trafficIn(metrics string) map[string]traffic {
	all := map[string]traffic{}
	for line := range strings.Lines(metrics) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ".total.rpc.")
		if id, number, ok := strings.Cut(line, ".bytes_read "); ok {
			all[id] = traffic{read: count(number), written: all[id].written}
		} else if id, number, ok := strings.Cut(line, ".bytes_write "); ok {
			all[id] = traffic{read: all[id].read, written: count(number)}
		}
	}
	return all
}

func count(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64) // one that is unreadable matches nothing
	return n
}

// matchPrograms joins a brick's status, which has its clients' names, to its metrics, which
// have their ids. Only the counts of bytes are in both, and those never fall: so a
// connection is one of those in the status whose counts lie between its two in the metrics.
func matchPrograms(before string, status dict, after string) map[string]string {
	candidates, later := map[string][]string{}, trafficIn(after)
	form := connectionForm()
	for id, low := range trafficIn(before) {
		m := form.FindStringSubmatch(id)
		for i := 0; m != nil && i < int(count(status["clientcount"])); i++ {
			client := "client" + strconv.Itoa(i)
			seen := traffic{count(status[client+".bytesread"]), count(status[client+".byteswrite"])}
			if low.atMost(seen) && seen.atMost(later[id]) {
				candidates[m[1]] = append(candidates[m[1]], status[client+".name"])
			}
		}
	}
	programs := map[string]string{}
	for process, names := range candidates {
		if len(slices.Compact(names)) == 1 {
			programs[process] = names[0]
		}
	}
	return programs
}
