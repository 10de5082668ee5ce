package member

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// supervise stops the server when it should no longer run, and says why.
func (m *Member) supervise(ctx context.Context, server *embedded.Server) (err error) {
	leaderChanged := server.LeaderChanged()
	m.set(mesh.Running, server)
	watching, stopWatching := context.WithCancel(ctx)
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		_ = m.awaitRemoval(watching)
	}()
	var helpers sync.WaitGroup
	checked := make(chan error, 1)
	helpers.Go(func() { checked <- m.checkHashes(watching, server) })
	helpers.Go(func() { m.noteProgress(watching, server) })
	addressLost := make(chan struct{})
	helpers.Go(func() {
		if m.awaitAddressLoss(watching, server) == nil {
			close(addressLost)
		}
	})
	renew := time.NewTicker(min(time.Hour, m.cfg.CertLifetime/8))
	defer renew.Stop()

	for err == nil {
		select {
		case <-leaderChanged:
			leaderChanged = server.LeaderChanged()
			m.cfg.View.NoteLeaderChange()
			m.cfg.Mesh.Announce()
		case <-renew.C:
			if err := m.writeCertificates(); err != nil {
				m.cfg.Log.WithError(err).Error("cannot renew etcd's certificate")
			}
		case err = <-checked:
		case <-server.Stopping():
			err = embedded.ErrStopped
		case <-server.Crashed():
			err = embedded.ErrCrashed
		case <-addressLost:
			err = errAddressLost
		case <-removed:
			err = errRemoved
		}
	}
	stopWatching()
	<-removed
	helpers.Wait()
	m.open.Store(false)
	m.set("", nil)
	if fault := server.Stop(); fault != nil {
		return fault
	}
	return err
}

// noteProgress keeps the note by which a rolled-back directory is known, and
// brings it up to date a last time when ctx ends.
func (m *Member) noteProgress(ctx context.Context, server *embedded.Server) {
	var logged controller.LogOnce
	var noted uint64
	for running := true; running; {
		running = wake.After(ctx, wake.UntilBeat(time.Second))
		index := server.Applied()
		if index <= noted {
			continue
		}
		err := m.dir.NoteProgress(server.ID(), index)
		if logged.IsNew(err) && ctx.Err() == nil {
			m.cfg.Log.WithError(err).Warn("cannot note the store's progress yet")
		}
		if err == nil {
			noted = index
		}
	}
}

// awaitRemoval returns nil once the store, read afresh, has no seat for the
// member.
func (m *Member) awaitRemoval(ctx context.Context) error {
	gone := func(snap *store.Snapshot) bool {
		seat, _ := snap.Seat(m.cfg.Self)
		return seat.MemberID != m.cfg.Identity.Get().MemberID
	}
	return m.cfg.View.Await(ctx, func() bool {
		if !m.cfg.Store.Quorate() || !gone(m.cfg.Store.Snapshot()) {
			return false
		}
		snap, err := m.cfg.Store.Sync(ctx)
		return err == nil && gone(snap)
	})
}

// afterStop deals with a member that did not start or has stopped. Its data
// stays in place until a quorum has taken its seat away: until then it may be
// the best copy that the pool has.
func (m *Member) afterStop(ctx context.Context, cause error) error {
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(cause, embedded.ErrCrashed):
		if os.WriteFile(filepath.Join(m.runDir, crashNote), []byte(cause.Error()), 0o600) != nil {
			wake.After(ctx, time.Second)
		}
		return fmt.Errorf("%w: %w", lifetime.ErrRestart, cause)
	case errors.Is(cause, identity.ErrReplaced):
		<-ctx.Done()
		return nil
	case errors.Is(cause, errAddressLost):
		m.cfg.Log.Info(cause)
		return nil
	case m.cfg.Identity.Get().MemberID == 0:
		m.cfg.Log.WithError(cause).Warn("cannot take a seat in the store yet")
		wake.After(ctx, time.Second)
		return nil
	}

	lost, delay := errors.Is(cause, embedded.ErrDamaged), time.Second
	if lost {
		delay = lostDelay
		m.set(mesh.Lost, nil)
		m.cfg.Log.WithError(cause).Error(m.advice())
	} else if !errors.Is(cause, errRemoved) {
		m.set("", nil)
		m.cfg.Log.WithError(cause).Warn("this peer's etcd member is not running")
	}
	if !errors.Is(cause, errRemoved) {
		limited, cancel := context.WithTimeout(ctx, delay)
		defer cancel()
		if m.awaitRemoval(limited) != nil {
			return nil
		}
	}
	if err := m.becomeClient(lost); errors.Is(err, identity.ErrReplaced) {
		// The new identity has no seat, and the lifetime is ending.
		<-ctx.Done()
	} else if err != nil {
		m.cfg.Log.WithError(err).Error("cannot give up this peer's seat")
		wake.After(ctx, time.Second)
	}
	return nil
}

// advice tells the operator what becomes of a member whose data is lost.
func (m *Member) advice() string {
	if seats := m.cfg.Store.Snapshot().Seats(); len(seats) == 1 && seats[0].PeerID == m.cfg.Self {
		return "the only voter cannot start; if that lasts, stop this daemon and run `glusterd2 recover` " +
			"or, should that refuse, `glusterd2 recover --from-backup " + m.cfg.Backups.NewestPath() + "`"
	}
	return "this peer's etcd member waits to be replaced; if the other voters are gone too, see `glusterd2 recover --help`"
}
