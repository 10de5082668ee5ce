package peerlist

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPeerMayBeNamedWithoutItsDomain(t *testing.T) {
	peers := List{
		{ID: uuid.New(), Name: "Alpha.example.com", PeerAddresses: []string{"10.0.0.1:24008"}},
		{ID: uuid.New(), Name: "beta.one.test", PeerAddresses: []string{"[fd00::2]:24008"}},
		{ID: uuid.New(), Name: "beta.two.test", PeerAddresses: []string{"10.0.0.3:24008"}},
	}
	found, err := peers.Find("alpha")
	require.NoError(t, err)
	assert.Equal(t, peers[0], found)
	_, err = peers.Find("beta")
	assert.ErrorContains(t, err, "several peers")
}
