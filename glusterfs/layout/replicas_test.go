package layout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAFixWaitsOnlyForReplicasThatCouldServeAnOldLayout(t *testing.T) {
	v := state.Volume{Subvols: []state.Subvol{
		{Name: "copies", Kind: state.Replicate, Slots: []state.Slot{
			{Name: "whole"}, {Name: "stale", Stale: true}, {Name: "waiting", Stage: state.Waiting}, {Name: "deferred"},
			{Name: "queued", Stage: state.Queued}, {Name: "filling", Stage: state.Filling}, {Name: "arbiter", Arbiter: true},
		}},
		{Name: "fragments", Kind: state.Disperse, Slots: []state.Slot{{Name: "fragment"}}},
	}}
	places := map[string]int{}
	for _, r := range Replicas(v, func(s state.Slot) bool { return s.Name != "deferred" }) {
		places[r.Name] = r.place
	}
	require.Equal(t, map[string]int{"whole": 0, "filling": 4, "arbiter": 5}, places)
}
