package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Format is the pool's format. It never falls within an epoch, so a change that
// depends on it needs no guard.
func (s *Snapshot) Format() int { return max(state.FirstFormat, s.Pool().Format) }

// FormatOf is the highest format that a peer's daemon keeps. It is 0 for a peer
// with no lease, since nobody knows which release that will start with.
func (s *Snapshot) FormatOf(peer uuid.UUID) int {
	lease, held := s.Lease(peer)
	if !held {
		return 0
	}
	return max(state.FirstFormat, lease.Format)
}

// RequireFormat returns a *FormatError if the pool is below the format that a
// feature needs. feature is the subject of a sentence: "a snapshot".
func (s *Snapshot) RequireFormat(format int, feature string) error {
	if s.Format() >= format {
		return nil
	}
	return &FormatError{Feature: feature, Needed: format, Have: s.Format(), Holdouts: s.Holdouts(format)}
}

// Holdouts names the peers that keep a pool from rising to a format.
type Holdouts struct {
	// Older run a daemon that keeps less, and Offline run none.
	Older, Offline []string
}

// Holdouts counts the peers that are joining or leaving too: they can write.
func (s *Snapshot) Holdouts(format int) Holdouts {
	var h Holdouts
	for _, peer := range list[state.Peer](s, peers) {
		if kept := s.FormatOf(peer.ID); kept == 0 {
			h.Offline = append(h.Offline, peer.Name)
		} else if kept < format {
			h.Older = append(h.Older, peer.Name)
		}
	}
	slices.Sort(h.Older)
	slices.Sort(h.Offline)
	return h
}

// None reports whether the format can rise.
func (h Holdouts) None() bool { return len(h.Older)+len(h.Offline) == 0 }

// Advice says what an operator must do for the format to rise.
func (h Holdouts) Advice() string {
	var steps []string
	if len(h.Older) > 0 {
		steps = append(steps, "upgrade glusterd2 on "+strings.Join(h.Older, ", "))
	}
	if len(h.Offline) > 0 {
		steps = append(steps, "start an upgraded glusterd2 on each offline peer, or remove it: "+strings.Join(h.Offline, ", "))
	}
	if h.None() {
		return "every peer is upgraded, and the format rises in a moment"
	}
	return strings.Join(steps, "; ")
}

// FormatError refuses a feature that some peer may be unable to keep.
type FormatError struct {
	Feature      string
	Needed, Have int
	Holdouts
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("%s needs format %d, and the pool has format %d: %s", e.Feature, e.Needed, e.Have, e.Advice())
}

// RaiseFormat brings the pool to this version's format if every peer keeps it,
// and reports whether it did. The change fails if a peer joins or restarts first.
func (c *Change) RaiseFormat() bool {
	if c.Format() >= state.Format || !c.Holdouts(state.Format).None() {
		return false
	}
	c.KeepPeers()
	for _, peer := range list[state.Peer](c.Snapshot, peers) {
		c.Keep(state.Lease{PeerID: peer.ID})
	}
	pool := c.Pool()
	pool.Format = state.Format
	c.Put(pool)
	return true
}
