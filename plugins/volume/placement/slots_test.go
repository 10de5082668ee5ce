package placement

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestABrickBesideOthersTakesAnAvoidedDeviceOnlyIfNoOtherWillDo(t *testing.T) {
	candidates := candidatesOf(9*gib, 9*gib, 9*gib, 2*gib)
	req := SlotRequest{
		Sizes: []uint64{gib}, Claim: claimOf, TakenZones: []string{candidates[0].Peer.FailureDomain()},
		Broken: []uuid.UUID{candidates[1].Devices[0].ID}, Avoided: []uuid.UUID{candidates[2].Devices[0].ID},
	}
	for count, want := range map[int]int{4: 3, 3: 2} {
		devices, err := PlanSlots(req, candidates[:count])
		require.NoError(t, err)
		require.Equal(t, candidates[want].Devices, devices)
	}
}

func TestARefusalOfABrickBesideOthersGivesNoFreeSizes(t *testing.T) {
	candidates := candidatesOf(2*gib, 2*gib, gib/2, 2*gib)
	candidates[1].Online, candidates[3].Devices = false, nil
	req := SlotRequest{Subvol: "sv", Sizes: []uint64{gib}, Claim: claimOf, TakenZones: []string{candidates[0].Peer.FailureDomain()}}
	_, err := PlanSlots(req, candidates)
	require.ErrorAs(t, err, new(*NoPlaceError))
	require.EqualError(t, err, "subvolume sv needs a new brick of 1.0 GiB, and there is no place: "+
		"a is in a zone that has one of its bricks; b is offline; c has too little free space; d has no usable device. "+
		"What would help: add a peer with a device in another zone, or bring b back, "+
		"or add a device or free space on c, or add a device to d")
}
