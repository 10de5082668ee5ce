package glusterd

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

func TestARunningDaemonJoinsOnlyAtThePeerAddressThatWasAskedFor(t *testing.T) {
	token := identity.JoinToken{ID: "0123456789abcdef", Key: make([]byte, 16), Addresses: []string{"a:24008"}}.Text()
	hand := func(running string, typed ...string) error {
		daemon, err := load(t, running)
		require.NoError(t, err)
		caller, err := load(t, "", append(typed, "--join", token)...)
		require.NoError(t, err)
		_, err = newHandoverRequest(caller).tokenFor(daemon)
		return err
	}
	require.NoError(t, hand(""))
	require.NoError(t, hand("peeraddress = 'b'"))
	require.NoError(t, hand("peeraddress = 'b'", "--peeraddress", "B:24008"))
	require.ErrorContains(t, hand("", "--peeraddress", "b"), "not started with the peeraddress b:24008")
}
