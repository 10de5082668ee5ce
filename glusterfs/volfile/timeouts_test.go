package volfile

import (
	"regexp"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func valuesOf(option, text string) (values []string) {
	for _, m := range regexp.MustCompile(`option `+option+` (\S+)`).FindAllStringSubmatch(text, -1) {
		values = append(values, m[1])
	}
	return values
}

func TestThePingTimeoutSetsEveryWaitAndASilentPeerShortensOnlyItsOwnPing(t *testing.T) {
	l := layout(state.Replicate, 1, 3)
	usual, err := Client(l)
	require.NoError(t, err)
	l.Volume.Options = map[string]string{"protocol/client.ping-timeout": "90"}
	patient, err := Client(l)
	require.NoError(t, err)
	require.Equal(t, []string{"90", "90", "90"}, valuesOf("transport.tcp-user-timeout", patient))
	require.NotEqual(t, Wiring(usual), Wiring(patient), "a socket takes its timeout only when it is made")
	brick, err := lastBrick(l)
	require.NoError(t, err)
	require.Equal(t, []string{"95"}, valuesOf("transport.tcp-user-timeout", brick))

	l.Silent = []uuid.UUID{l.Bricks[1].PeerID}
	told, err := Client(l)
	require.NoError(t, err)
	require.Equal(t, []string{"90", "3", "90"}, valuesOf("ping-timeout", told))
	require.Equal(t, []string{"90", "90", "90"}, valuesOf("transport.tcp-user-timeout", told))
	require.Equal(t, Wiring(patient), Wiring(told))
}

func TestASharedProcessOutlastsTheMostPatientOfItsClients(t *testing.T) {
	const key = "protocol/server.transport.tcp-user-timeout"
	require.Equal(t, "95", Common{}.Outlasting([]int{10, 90, 42}).Options[key])
	require.Equal(t, "47", Common{}.Outlasting([]int{10, 0}).Options[key], "with no ping, TCP waits as by default")
	require.Equal(t, "7", Common{Options: options{key: "7"}}.Outlasting([]int{90}).Options[key])
}
