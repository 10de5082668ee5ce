package state

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func volumeOfPairs(count int) Volume {
	v := Volume{Name: "my-volume-7"}
	v.Subvols = v.NewSubvols(Subvol{Kind: Replicate, Slots: make([]Slot, 2)}, count)
	return v
}

func nextNames(v Volume) []string {
	added := v.NewSubvols(v.Subvols[0], 1)[0]
	return []string{added.Name, added.Slots[0].Name, added.Slots[1].Name}
}

func TestAVolumeWithNoCountersGoesOnFromItsPresentNumbers(t *testing.T) {
	v := volumeOfPairs(3)
	require.Equal(t, v, v.Counted(FirstFormat))
	require.Equal(t, []string{"my-volume-7-replicate-3", "my-volume-7-client-6", "my-volume-7-client-7"}, nextNames(v))
}

func TestTheNumbersOfASubvolumeThatWasTakenOutAreNeverUsedAgain(t *testing.T) {
	for gone := range 3 {
		v := volumeOfPairs(3).Counted(CounterFormat)
		want := nextNames(v)
		v.Subvols = slices.Delete(v.Subvols, gone, gone+1)
		require.Equal(t, want, nextNames(v))
		require.Equal(t, want, nextNames(v.Counted(CounterFormat)))
	}
}

func TestASubvolumeKeepsItsIDWhenAnotherGoesOrItsKindChanges(t *testing.T) {
	v := volumeOfPairs(3)
	v.Subvols = v.Subvols[1:]
	_, found := v.Subvol(0)
	require.False(t, found)
	require.Equal(t, v, v.With(Subvol{Name: v.SubvolName(Replicate, 0)}), "one that has gone does not come back")

	plain := Subvol{Name: v.SubvolName(Distribute, 1), Kind: Distribute}
	require.Equal(t, []Subvol{plain, v.Subvols[1]}, v.With(plain).Subvols)
	first, _ := v.Subvol(1)
	require.Equal(t, Replicate, first.Kind, "With makes a copy")
}
