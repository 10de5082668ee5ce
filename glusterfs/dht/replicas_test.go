package dht

import (
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAFixWaitsOnlyForReplicasThatCouldServeAnOldLayout(t *testing.T) {
	v := state.Volume{Subvols: []state.Subvol{
		{Name: "copies", Kind: state.Replicate, Slots: []state.Slot{
			{Name: "whole"}, {Name: "stale", Stale: true}, {Name: "waiting", Stage: state.Waiting}, {Name: "deferred"},
			{Name: "queued", Stage: state.Queued}, {Name: "filling", Stage: state.Filling}, {Name: "arbiter", Arbiter: true},
		}, Moves: []state.Move{{From: state.Slot{Name: "former", BrickRef: state.BrickRef{ID: uuid.UUID{1}}}}}},
		{Name: "fragments", Kind: state.Disperse, Slots: []state.Slot{{Name: "fragment"}}},
	}}
	places := map[string]int{}
	for _, r := range Replicas(v, func(s state.Slot) (string, bool) { return "a", s.Name != "deferred" }) {
		places[r.Name] = r.place
	}
	require.Equal(t, map[string]int{"whole": 0, "filling": 4, "arbiter": 5, "former": displaced}, places)
}

func TestADirectoryIsNotDoneIfABrickWentWhileItWasChanged(t *testing.T) {
	root, dirs, visitor := tree(t)
	var seen []string
	var done string
	gone := errors.New("gone")
	reach := func() error {
		if len(seen) == 3 {
			return gone
		}
		return nil
	}
	require.ErrorIs(t, inReach(root, reach, "", visitor(&seen, "/none"), func(upTo string) error {
		done = upTo
		return nil
	}), gone)
	require.Equal(t, dirs[:3], seen)
	require.Equal(t, dirs[1], done)
}
