package quorum

import (
	"errors"
	"fmt"
	"slices"
)

// The guards here hold back only what an operator can put off. No repair in
// Next asks them, or a store that cannot afford a restart could never be mended.

// MayDisrupt says why no planned restart may happen now, or returns nil. A
// pool that wants one voter has chosen to do without fault tolerance.
func (c Cluster) MayDisrupt() error {
	voters := c.Voters()
	switch {
	case !c.Answers:
		return errors.New("the store has no quorum")
	case c.Desired == 1 && len(voters.Members) == 1:
		return nil
	case c.Tolerance() == 0:
		return fmt.Errorf("the store has no fault tolerance: %d of %d voters are healthy and %d are needed",
			voters.Up(), len(voters.Members), voters.Needed())
	}
	return nil
}

// MayStop says why the store cannot do without a peer for now, or returns nil.
func (c Cluster) MayStop(id string) error {
	voters := c.Voters()
	switch {
	case !c.Answers:
		return errors.New("the store has no quorum")
	case !voters.MayStop(id):
		return fmt.Errorf("the store would lose quorum: %d of %d voters would be left and %d are needed",
			voters.WholeWithout(id), len(voters.Members), voters.Needed())
	}
	return nil
}

// MayRemove says why a peer may not leave the pool now, or returns nil. A
// healthy voter never leaves while another has failed.
func (c Cluster) MayRemove(id string) error {
	voters := c.Voters()
	if slices.Contains(voters.Members, Member{ID: id, Up: true}) && voters.Health() != Healthy {
		return fmt.Errorf("it is a healthy voter and only %d of %d are; bring the failed voter back or remove that one first",
			voters.Up(), len(voters.Members))
	}
	return nil
}
