package rpc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	procDumpMetrics = 13
	// metricsFiles is where a process leaves a copy of each answer.
	metricsFiles = "/var/run/gluster/metrics/gmetrics.*"
)

// Connection is one client's connection to a brick.
type Connection struct {
	// Process is the same for all connections of one process, whichever of its
	// graphs made them.
	Process string
	Host    string
	PID     int
	// Translator is the name that the client's volfile gives the connection.
	Translator string
}

// Connections lists the clients of a brick process. Its metrics are the one
// answer that tells which process and translator each connection belongs to.
func (c Control) Connections(ctx context.Context) ([]Connection, error) {
	args := encoder{}.string("").uint32(procDumpMetrics).string("").string("")
	results, err := c.exchange(ctx, call{xid: 1, program: program{controlProgram, controlVersion}, procedure: procDumpMetrics, args: args})
	if err != nil {
		return nil, fmt.Errorf("call %s: %w", c.Socket, err)
	}
	// The text comes in the place of an error message.
	status, _, _, metrics := results.int(), results.int(), results.string(), results.string()
	if results.err != nil || status != 0 || metrics == "" {
		return nil, fmt.Errorf("%w: %s gives no metrics", ErrRefused, c.Socket)
	}
	removeDump(metrics)
	return parseConnections(metrics)
}

// removeDump removes the copy of an answer, and no file that another asked for.
// One that stays does no harm.
func removeDump(metrics string) {
	files, _ := filepath.Glob(metricsFiles) // the pattern is valid
	for _, file := range files {
		if text, err := os.ReadFile(file); err == nil && string(text) == metrics {
			_ = os.Remove(file)
		}
	}
}

// parseConnections fails on a client that it cannot read, which must not pass
// for none.
func parseConnections(metrics string) ([]Connection, error) {
	form := regexp.MustCompile(`CTX_ID:(.+?)-GRAPH_ID:\d+-PID:(\d+)-HOST:(.*)-PC_NAME:(.+)-RECON_NO:`)
	var found []Connection
	for line := range strings.Lines(metrics) {
		if !strings.Contains(line, ".total.rpc.") || !strings.Contains(line, ".bytes_read ") {
			continue
		}
		m := form.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("cannot tell which client this is: %q", strings.TrimSpace(line))
		}
		pid, _ := strconv.Atoi(m[2]) // it is only shown
		found = append(found, Connection{Process: m[1], PID: pid, Host: m[3], Translator: m[4]})
	}
	return found, nil
}
