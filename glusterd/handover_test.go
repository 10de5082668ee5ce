package glusterd

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

func TestARunningDaemonJoinsOnlyAtThePeerAddressThatWasAskedFor(t *testing.T) {
	token := identity.JoinToken{ID: "0123456789abcdef", Key: make([]byte, 16), Addresses: []string{"a:24008"}}.Text()
	load := func(args ...string) config.Config {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		config.Declare(flags)
		require.NoError(t, flags.Parse(append(args, "--config", os.DevNull)))
		cfg, err := config.Load(flags)
		require.NoError(t, err)
		return cfg
	}
	hand := func(running string, typed ...string) error {
		_, err := newHandoverRequest(load(append(typed, "--join", token)...)).tokenFor(load(strings.Fields(running)...))
		return err
	}
	require.NoError(t, hand(""))
	require.NoError(t, hand("--peeraddress b"))
	require.NoError(t, hand("--peeraddress b", "--peeraddress", "B:24008"))
	require.ErrorContains(t, hand("", "--peeraddress", "b"), "not started with the peeraddress b:24008")
}
