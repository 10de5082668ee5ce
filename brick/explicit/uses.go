package explicit

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// UsesOn lists what the records have taken on a peer: the directories that the
// pool manages, and those of the explicit bricks for which counts is true.
func UsesOn(snap *store.Snapshot, peer uuid.UUID, counts func(state.Brick) bool) []Use {
	var uses []Use
	if p, _ := snap.Peer(peer); p.BrickRoot != "" {
		uses = append(uses, Use{Path: p.BrickRoot, By: "where the pool mounts its own bricks"})
	}
	for _, dev := range snap.DevicesOf(peer) {
		uses = append(uses, Use{Path: dev.Path, By: "a device of the pool"})
	}
	return append(uses, BricksOn(snap, peer, counts)...)
}

// BricksOn is the part of UsesOn that explicit bricks make up.
func BricksOn(snap *store.Snapshot, peer uuid.UUID, counts func(state.Brick) bool) []Use {
	var uses []Use
	for _, b := range snap.BricksOf(peer) {
		if b.Explicit && counts(b) {
			uses = append(uses, Use{Path: b.Path, By: "a brick of volume " + b.VolumeName, Brick: true})
		}
	}
	return uses
}
