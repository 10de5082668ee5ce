package rpc

import (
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
	found, err := parseConnections("v-server.total.rpc." + daemonContext + "5f-GRAPH_ID:0-PID:3-HOST:a-PC_NAME:v-client-0-RECON_NO:-0.bytes_read 10\n")
	require.NoError(t, err)
	require.Empty(t, found)
}
