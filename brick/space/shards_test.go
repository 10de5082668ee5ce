package space

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestBricksThatShareAPathAreCountedApartInPathinfo(t *testing.T) {
	v := state.Volume{Subvols: []state.Subvol{{Slots: make([]state.Slot, 1)}, {Slots: make([]state.Slot, 1)}}}
	assert.Equal(t, 1, silentBricks(v, []byte("(<DISTRIBUTE:data-dht> <POSIX(/brick):a:/brick/>)")))
	assert.Zero(t, silentBricks(v, []byte("(<DISTRIBUTE:data-dht> <POSIX(/brick):a:/brick/> <POSIX(/brick):b:/brick/>)")))
}
