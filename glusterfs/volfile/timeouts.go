package volfile

import (
	"cmp"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	pingTimeoutName = "ping-timeout"
	// DefaultPingTimeout is in seconds, like the others. TCP doubles the time between its
	// tries, so it takes this long to be sure of one after a pause of 20 s.
	DefaultPingTimeout = 42
	// silentPingTimeout is for a brick whose host the pool has found silent. A client
	// that still reaches the brick gets its answer well within it.
	silentPingTimeout = 3
	// brickMargin is how much longer a brick waits, so that a client which is still
	// waiting has not lost its locks.
	brickMargin = 5
)

// PingTimeout is how many seconds a volume's mounts wait for a brick. 0 turns the ping off.
func PingTimeout(v state.Volume) int { return pingTimeout(v, ClientGraph) }

func pingTimeout(v state.Volume, which Graph) int {
	for _, graph := range []Graph{which, ""} {
		if seconds, err := strconv.Atoi(v.Options[Key{Graph: graph, Kind: clientKind, Name: pingTimeoutName}.String()]); err == nil {
			return seconds
		}
	}
	return DefaultPingTimeout
}

// tcpTimeout is how long a client waits for a silent host.
func tcpTimeout(pingTimeout int) int { return cmp.Or(pingTimeout, DefaultPingTimeout) }

// brickTimeout is how long a brick keeps the locks of a silent client.
func brickTimeout(pingTimeout int) string { return strconv.Itoa(tcpTimeout(pingTimeout) + brickMargin) }
