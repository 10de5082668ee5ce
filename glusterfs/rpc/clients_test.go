package rpc

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMetricsNameEachClientAndAnUnreadableOneIsAnError(t *testing.T) {
	const client = "v-server.total.rpc.CTX_ID:5f-0a-GRAPH_ID:2-PID:41-HOST:node-1.example-PC_NAME:v-client-0-RECON_NO:-0"
	found, err := parseConnections("# metrics\n" + client + ".bytes_read 10\n" + client + ".bytes_write 20\n")
	require.NoError(t, err)
	require.Equal(t, []Connection{{Process: "5f-0a", Host: "node-1.example", PID: 41, Translator: "v-client-0"}}, found)

	_, err = parseConnections("v-server.total.rpc.stranger.bytes_read 10\n")
	require.ErrorContains(t, err, "stranger")
}

// A rebuild would take it for a client with an earlier volfile, and give its new brick up.
func TestADaemonThatCallsABrickIsNoClient(t *testing.T) {
	found, err := parseConnections("v-server.total.rpc." + daemonContext +
		"5f-GRAPH_ID:0-PID:3-HOST:a-PC_NAME:v-client-0-RECON_NO:-0.bytes_read 10\n")
	require.NoError(t, err)
	require.Empty(t, found)
}

func TestAProgramIsNamedOnlyIfNoOtherCouldHaveItsTraffic(t *testing.T) {
	metrics := func(counts map[string][2]int) (text string) {
		for process, n := range counts {
			id := "v-server.total.rpc.CTX_ID:" + process + "-GRAPH_ID:0-PID:4-HOST:h-PC_NAME:v-client-0-RECON_NO:-0"
			text += fmt.Sprintf("%s.bytes_read %d\n%[1]s.bytes_write %[3]d\n", id, n[0], n[1])
		}
		return text
	}
	status := dict{"clientcount": "4"}
	for i, row := range [][3]string{{"fuse", "10", "20"}, {"gfapi.smbd", "150", "150"}, {"gfapi.qemu", "7", "7"}, {"glustershd", "7", "7"}} {
		client := fmt.Sprint("client", i)
		status[client+".name"], status[client+".bytesread"], status[client+".byteswrite"] = row[0], row[1], row[2]
	}
	require.Equal(t, map[string]string{"idle": "fuse", "busy": "gfapi.smbd"}, matchPrograms(
		metrics(map[string][2]int{"idle": {10, 20}, "busy": {100, 100}, "twin": {7, 7}, "gone": {1, 1}}), status,
		metrics(map[string][2]int{"idle": {10, 20}, "busy": {200, 200}, "twin": {7, 7}})))
}
