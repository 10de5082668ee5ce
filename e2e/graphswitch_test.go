package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// moveTwice takes files that were made a moment ago through a new directory, until $2 exists.
const moveTwice = `cd "$1"; i=0
until [ -e "$2" ]; do
	i=$((i+1)); : >old$i
	if [ $i -gt 4 ]; then j=$((i-4)); mkdir dir$j; mv old$j dir$j/passing; mv dir$j/passing new$j; fi
	echo $i >"$2.count"
done`

func TestARenameJustAfterAMountSwitchesGraphsIsCarriedOut(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	mount := p.Client.Mount(a, "data")
	mover := p.Client.Background("sh", "-ec", moveTwice, "sh", mount.Dir, "/run/stop")
	awaitMoves := func() {
		p.Client.Run("sh", "-c", `for i in $(seq 30); do rm -f "$1"; until [ -e "$1" ]; do sleep 0.01; done; done`, "sh", "/run/stop.count")
	}
	for i, value := range []string{"off", "on", "off"} {
		awaitMoves()
		setOptions(t, a, "data", map[string]string{"performance.quick-read": value})
		pool.Eventually(t, "the mount switches graphs", func(context.Context) error {
			if graphs := strings.Count(mount.Log(), "switched to graph"); graphs < i+2 {
				return fmt.Errorf("it has had %d", graphs)
			}
			return nil
		})
	}
	awaitMoves()
	p.Client.WriteFile("/run/stop", "")
	result, err := mover.Wait(t.Context())
	require.NoError(t, err)
	require.Empty(t, result.Stderr)

	require.Empty(t, a.Run("find", a.Mount(a, "data").Dir, "-name", "passing"))
}
