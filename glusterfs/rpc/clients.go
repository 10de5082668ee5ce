package rpc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	procDumpMetrics = 13
	// metricsFiles is where a process writes its metrics.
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

// Connections lists the clients of the process whose --brick-name is name.
// Its metrics are the one answer that tells which process and translator each
// connection belongs to, and it gives them only in a file of a random name.
func (c Control) Connections(ctx context.Context, name string) ([]Connection, error) {
	metrics, err := c.metrics(ctx, name)
	if err != nil {
		return nil, err
	}
	return parseConnections(metrics)
}

func (c Control) metrics(ctx context.Context, name string) (string, error) {
	earlier, _ := filepath.Glob(metricsFiles) // the pattern is valid
	if _, err := c.brickOp(ctx, procDumpMetrics, "", "", nil); err != nil {
		return "", err
	}
	var metrics string
	files, _ := filepath.Glob(metricsFiles)
	for _, file := range files {
		raw, _ := os.ReadFile(file) // another call may have taken it
		text := strings.TrimSpace(string(raw))
		if !strings.Contains(text, "### BrickName: "+name+"\n") || !strings.HasSuffix(text, "# End of metrics") ||
			slices.Contains(earlier, file) {
			continue
		}
		metrics = text
		_ = os.Remove(file) // one that stays does no harm
	}
	if metrics == "" {
		return "", fmt.Errorf("the brick left no metrics in %s", filepath.Dir(metricsFiles))
	}
	return metrics, nil
}

// daemonContext begins the name under which a daemon calls a brick. It has no volfile
// and changes no file, so it is no client.
const daemonContext = "CTX_ID:glusterd2-"

// connectionForm matches the id of a connection.
func connectionForm() *regexp.Regexp {
	return regexp.MustCompile(`CTX_ID:(.+?)-GRAPH_ID:\d+-PID:(\d+)-HOST:(.*)-PC_NAME:(.+)-RECON_NO:`)
}

// parseConnections fails on a client that it cannot read, which must not pass
// for none.
func parseConnections(metrics string) ([]Connection, error) {
	form := connectionForm()
	var found []Connection
	for line := range strings.Lines(metrics) {
		if !strings.Contains(line, ".total.rpc.") || !strings.Contains(line, ".bytes_read ") ||
			strings.Contains(line, ".total.rpc."+daemonContext) {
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
