package address

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddressesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"Node-1.Example":       "node-1.example:24008",
		"10.0.0.1:99\r\n":      "10.0.0.1:99",
		":24007":               ":24007",
		"":                     ":24008",
		"fd00::0001":           "[fd00::1]:24008",
		"[fd00::1]":            "[fd00::1]:24008",
		"[fd00::1]:5":          "[fd00::1]:5",
		"http://0.0.0.0:2379/": "0.0.0.0:2379",
	} {
		a, err := Parse(text, PeerPort)
		require.NoError(t, err, text)
		require.Equal(t, want, a.String())
	}
}

func TestWhatIsNoAddressIsRefused(t *testing.T) {
	for _, text := range []string{"a b", "a:0", "a:65536", "a:b", "-a", "a/b", "a\nb", "a,b", "fe80::1%eth0"} {
		_, err := Parse(text, PeerPort)
		require.Error(t, err, text)
	}
}
