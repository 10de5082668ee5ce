package layout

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
	// place is the brick's number in its subvolume's translator.
	place int
}

// Missed is the error of a fix that must wait for the replica.
func (r Replica) Missed() error {
	return fmt.Errorf("it waits for the brick %s of %s, which must not miss it; bring that back, or replace it", r.Name, r.subvol)
}

// Replicas lists those that may hold a layout and serve again. A brick that is
// yet to be made gets its layouts from a heal.
func Replicas(v state.Volume, made func(state.Slot) bool) (replicas []Replica) {
	for _, subvol := range v.Subvols {
		for place, slot := range subvol.WithoutQueued().Slots {
			if subvol.Kind == state.Replicate && slot.MayServe() && made(slot) {
				replicas = append(replicas, Replica{Slot: slot, subvol: subvol.Name, place: place})
			}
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
