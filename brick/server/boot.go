package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A new mount fails if its first lookup finds too few bricks, and also if its last volfile
// server sends it on. After a boot both are the rule. But it waits for a volfile, so the
// daemon holds that back until the volume has come back.

const (
	// bootTimeout is ample for a peer to reach a store that has quorum, and then
	// again for it to start its bricks.
	bootTimeout = 20 * time.Second
	// bootWindow is how long after the first quorum a new mount counts as part of the boot.
	bootWindow = 2 * time.Minute
	bootPoll   = 250 * time.Millisecond
)

// mountWait is all that a mount's wait after a boot depends on.
type mountWait struct {
	// ownHost is set for a mount on this peer, which may know no other server.
	// No other waits for quorum.
	ownHost bool
	// quorate is set once this daemon has had quorum. Until then, since is how long
	// another has had it, and from then on how long this one has.
	quorate bool
	since   time.Duration
	// serving counts those of the volume's subvols that have a quorum of running bricks.
	serving, subvols int
}

func (p mountWait) waits() bool {
	switch {
	case !p.quorate:
		return p.since < bootTimeout
	case p.serving == p.subvols:
		return false
	}
	return p.since < bootTimeout || (p.ownHost && p.serving == 0)
}

// bootingVolumes knows which volumes have yet to serve since this peer's boot.
type bootingVolumes struct {
	mu sync.Mutex
	// quorum is when the daemon first had it, or zero.
	quorum time.Time
	// awaited has the volumes that were started by then, less those seen to serve.
	awaited map[uuid.UUID]bool
}

// skip is for a daemon that finds bricks running, and so follows no boot.
func (c *bootingVolumes) skip() { c.quorum = time.Now() }

// reached takes a confirmed view of the store. Only the first counts.
func (c *bootingVolumes) reached(snap *store.Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.quorum.IsZero() {
		return
	}
	c.quorum, c.awaited = time.Now(), map[uuid.UUID]bool{}
	for _, v := range snap.Volumes() {
		c.awaited[v.ID] = status.Serves(v)
	}
}

func (c *bootingVolumes) of(volume uuid.UUID) (quorum time.Time, awaited bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.quorum, c.awaited[volume]
}

func (c *bootingVolumes) served(volume uuid.UUID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.awaited, volume)
}

// awaitVolume returns when a mount is to get whatever answer it would get at other times.
func (s *Backend) awaitVolume(ctx context.Context, volume string, ownHost bool) error {
	asked := time.Now()
	for alone, told := asked, false; ; {
		if s.local.Store.Quorate() {
			s.booting.reached(s.local.Store.Snapshot())
		}
		snap := s.local.Store.Snapshot()
		v, _ := snap.Volume(volume)
		quorum, awaited := s.booting.of(v.ID)
		now := mountWait{ownHost: ownHost, quorate: !quorum.IsZero(), subvols: len(v.Subvols)}
		switch {
		case !now.quorate && !ownHost:
			// It is sent on, unless quorum comes now. The bricks come after that.
			if _, err := s.view(ctx); err != nil {
				return err
			}
			continue
		case !now.quorate:
			if !s.anotherHasQuorum(snap) {
				alone = time.Now()
			}
			now.since = time.Since(alone)
		case !awaited || !status.Serves(v) || asked.Sub(quorum) > bootWindow:
			return nil
		default:
			now.since, now.serving = time.Since(quorum), s.servingSubvols(ctx, v)
			if now.serving == now.subvols {
				s.booting.served(v.ID)
			}
		}
		if !now.waits() {
			return nil
		}
		if !told && time.Since(asked) > bootTimeout {
			told = true
			s.local.Log.WithField("volume", volume).
				Warn(`a mount on this peer waits until enough peers and bricks are back; "glustercli status" names those that are missing`)
		}
		if !wake.After(ctx, bootPoll) {
			return ctx.Err()
		}
	}
}

func (s *Backend) anotherHasQuorum(snap *store.Snapshot) bool {
	return s.hasQuorum != nil && slices.ContainsFunc(snap.Peers(), func(peer state.Peer) bool {
		return peer.ID != s.local.Self && s.hasQuorum(peer.ID)
	})
}

// servingSubvols counts a brick that is behind too: it may stay so until an absent one is back.
func (s *Backend) servingSubvols(ctx context.Context, v state.Volume) int {
	count, _, _ := s.portMaps.Do("boot "+v.ID.String(), func() (any, error) {
		// Others may join, so the look does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), portMapTimeout)
		defer cancel()
		answers := transaction.Gather(ctx, s.peers, transaction.Owners(v), wire.Query{VolumeID: v.ID})
		serving := 0
		for _, sv := range v.Subvols {
			if transaction.Group(sv.WithoutQueued(), answers, transaction.Serving).Quorate() {
				serving++
			}
		}
		return serving, nil
	})
	return count.(int)
}
