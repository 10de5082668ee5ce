package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Causes names each peer whose brick is not up, and why.
func Causes(snap *store.Snapshot, v state.Volume, answers transaction.Answers, up func(wire.BrickReport) bool) string {
	var found []string
	for _, slot := range v.Slots() {
		peer := PeerName(snap, slot.PeerID)
		report, err := answers.Brick(slot.BrickRef)
		var cause string
		switch {
		case err != nil:
			cause = WhyNoReport(peer, err)
		case !up(report):
			cause = fmt.Sprintf("on %s, %s", peer, cmp.Or(report.Error, report.LastError, "the brick is not ready"))
		default:
			continue
		}
		if !slices.Contains(found, cause) {
			found = append(found, cause)
		}
	}
	return cmp.Or(strings.Join(found, "; "), "another peer gave up waiting for them")
}

// WhyNoReport says why a peer gave no report.
func WhyNoReport(peer string, err error) string {
	switch {
	case errors.Is(err, transaction.ErrOffline):
		return peer + " is offline"
	case errors.Is(err, transaction.ErrNoAnswer):
		return peer + " did not answer in time"
	}
	return fmt.Sprintf("%s could not report (%v)", peer, err)
}

func aside(cause string) string {
	if cause == "" {
		return ""
	}
	return " (" + cause + ")"
}

// PeerName names a peer in a message. One that has left the pool goes by its id.
func PeerName(snap *store.Snapshot, id uuid.UUID) string {
	peer, _ := snap.Peer(id)
	return cmp.Or(peer.Name, id.String())
}
