package server

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestRingPutsOnlinePeersFirstAndThisOneLast(t *testing.T) {
	var peers []state.Peer
	for i := range 4 {
		peers = append(peers, state.Peer{ID: uuid.New(), Leaving: i == 3, Presence: state.Presence{ClientAddress: fmt.Sprintf("p%d:1", i)}})
	}
	online := func(id uuid.UUID) bool { return id != peers[1].ID }
	assert.Equal(t, []string{"p2:1", "p1:1", "p0:1"}, serverRing(peers, peers[0].ID, "p0:1", online))
}

func TestRespellingKeepsTheAddress(t *testing.T) {
	for _, c := range []struct {
		address string
		n       uint32
		want    string
	}{
		{"10.0.8.255:24007", 0, "012.00.010.0377:24007"},
		{"10.0.8.255:24007", 8, "00012.000.010.0377:24007"},
		{"node-1.example:24007", 5, "NoDe-1.example:24007"},
		{"[fd00::a]:24007", 6, "[fD00::A]:24007"},
		{"[fe80::1%eth0]:24007", 15, "[fe80::1%eth0]:24007"},
	} {
		assert.Equal(t, c.want, respell(c.address, c.n))
	}
}
