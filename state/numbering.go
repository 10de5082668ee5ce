package state

import (
	"fmt"
	"strconv"
	"strings"
)

// CounterFormat is the pool's format from which a volume records its counters.
const CounterFormat = 2

// SubvolID tells a subvolume from all others that its volume has had or will have.
// It is not a position in Volume.Subvols.
type SubvolID int

// ID is the number that ends the subvolume's name.
func (s Subvol) ID() SubvolID { return SubvolID(numberOf(s.Name)) }

func numberOf(name string) int {
	n, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	return n
}

// SubvolName is the name of the volume's subvolume of a kind and an id.
func (v Volume) SubvolName(kind SubvolKind, id SubvolID) string {
	return fmt.Sprintf("%s-%s-%d", v.Name, kind, id)
}

// NextSubvolID is the id that the next subvolume gets.
func (v Volume) NextSubvolID() SubvolID {
	next := max(v.NextSubvol, SubvolID(len(v.Subvols)))
	for _, s := range v.Subvols {
		next = max(next, s.ID()+1)
	}
	return next
}

func (v Volume) nextSlotNumber() int {
	next := v.NextSlot
	for _, slot := range v.Slots() {
		next = max(next, numberOf(slot.Name)+1)
	}
	return next
}

// NewSlots returns count empty slots, with names that the volume has never had.
func (v Volume) NewSlots(count int) []Slot {
	slots, first := make([]Slot, count), v.nextSlotNumber()
	for i := range slots {
		slots[i].Name = fmt.Sprintf("%s-client-%d", v.Name, first+i)
	}
	return slots
}

// NewSubvols returns count subvolumes of the given one's shape, with no bricks and
// with ids and names that the volume has never had.
func (v Volume) NewSubvols(like Subvol, count int) []Subvol {
	first, width := v.NextSubvolID(), len(like.Slots)
	subvols, slots := make([]Subvol, count), v.NewSlots(count*width)
	for i := range subvols {
		s := Subvol{Name: v.SubvolName(like.Kind, first+SubvolID(i)), Kind: like.Kind, Redundancy: like.Redundancy}
		for j, slot := range like.Slots {
			s.Slots = append(s.Slots, Slot{Name: slots[i*width+j].Name, Arbiter: slot.Arbiter})
		}
		subvols[i] = s
	}
	return subvols
}

// Counted returns the volume with counters that cover its subvolumes and slots, if
// the pool's format lets it have them. A commit calls it after it has added some.
// One that takes any out must require CounterFormat and call it before: the volume
// may not have changed since the format rose.
func (v Volume) Counted(format int) Volume {
	if format >= CounterFormat {
		v.NextSubvol, v.NextSlot = v.NextSubvolID(), v.nextSlotNumber()
	}
	return v
}
