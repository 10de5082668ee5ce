package dht

import (
	"fmt"
	"os"
	"strings"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A brick refuses a create from a client whose layout is not its own, and the
// client then makes the file where the new layout says. A replica that missed the
// change takes that first create alone, and a heal copies its empty file to the
// others. The name is then on two subvolumes, and reads can get the empty one.
// The heal of a dispersed directory removes such a name, so only replicas matter.

// Replica is a brick without which no layout may change.
type Replica struct {
	state.Slot
	subvol string
	// peer is the name of the brick's peer.
	peer string
	// place is the brick's number in its subvolume's translator, or displaced.
	place int
}

// displaced is the place of a brick that is being replaced, and may yet get its
// slot back. No mount reaches it.
const displaced = -1

// Missed is the error of a fix that must wait for the replica.
func (r Replica) Missed() error {
	if r.place == displaced {
		return fmt.Errorf("it waits until the replacement of the brick of %s on %s cannot be taken back", r.subvol, r.peer)
	}
	return fmt.Errorf("it waits for the brick of %s on %s, which must not miss it; bring that back, or replace it", r.subvol, r.peer)
}

// Replicas lists those that may hold a layout and serve again. A brick that is
// yet to be made gets its layouts from a heal.
func Replicas(v state.Volume, describe func(state.Slot) (peer string, made bool)) (replicas []Replica) {
	for _, subvol := range v.Subvols {
		add := func(slot state.Slot, place int) {
			if peer, made := describe(slot); subvol.Kind == state.Replicate && slot.MayServe() && made {
				replicas = append(replicas, Replica{Slot: slot, subvol: subvol.Name, peer: peer, place: place})
			}
		}
		for place, slot := range subvol.WithoutQueued().Slots {
			add(slot, place)
		}
		for _, move := range subvol.Tentative() {
			add(move.From, displaced)
		}
	}
	return replicas
}

// reachesReplicas fails unless the mount is connected to each.
func reachesReplicas(root *os.File, replicas []Replica) (err error) {
	var subvol, private string
	for _, r := range replicas {
		if r.subvol != subvol {
			subvol = r.subvol
			if private, err = privateOf(root, subvol); err != nil {
				return err
			}
		}
		if !strings.Contains(private, fmt.Sprintf("\nchild_up[%d] = 1\n", r.place)) {
			return r.Missed()
		}
	}
	return nil
}
