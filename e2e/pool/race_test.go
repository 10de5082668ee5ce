package pool

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func raceReport(function string) string {
	return "==================\nWARNING: DATA RACE\nWrite at 0x00c000012345 by goroutine 7:\n  " + function + "()\n==================\n"
}

func TestARaceIsFoundWhateverTheDaemonDidAfterwards(t *testing.T) {
	const start = "glusterd2 is starting\n"
	logs := fstest.MapFS{"a/glusterd2/console.log": {Data: []byte(start)}}
	require.NoError(t, reportedRaces(logs))

	logs["b/glusterd2/console.log"] = &fstest.MapFile{Data: []byte(start + raceReport("first") + start + raceReport("second") + start)}
	require.EqualError(t, reportedRaces(logs),
		"b/glusterd2/console.log reports a data race (1 of 2):\nWrite at 0x00c000012345 by goroutine 7:\n  first()\n")

	logs["c/glusterd2/race.12"] = &fstest.MapFile{Data: []byte("==================\nWARNING: DATA RACE\nRead at")}
	require.ErrorContains(t, reportedRaces(logs), "c/glusterd2/race.12 reports a data race (1 of 1):\nRead at")
}

func TestARaceOfAnyCommandOnAHostOutlastsAPowerCut(t *testing.T) {
	logDir := t.TempDir()
	n := newNodeLoggingTo(t, logDir)
	n.Run("sh", "-c", `for option in $GORACE; do case $option in log_path=*) printf %s "$1" >"${option#*=}.$$"; esac; done`, "sh", raceReport("racer"))
	require.NoError(t, n.Host.PowerOff())
	require.ErrorContains(t, reportedRaces(os.DirFS(logDir)), "racer()")
}
