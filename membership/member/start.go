package member

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
)

// The three ways in which a member starts are in this file. Only bootstrap makes
// a new cluster, and only for an identity that was written for that purpose.

const (
	// joinTimeout bounds the attempts to start a new learner.
	joinTimeout = 10 * time.Second
	// crashDelay is the pause after a crash that was the machine's fault.
	crashDelay = 5 * time.Second
)

// bootstrap starts the sole voter of a new pool, or of a recovered one.
func (m *Member) bootstrap(ctx context.Context, id identity.Identity) (*embedded.Server, error) {
	// A new pool has no record yet, and a start that was cut short can have
	// left a log without a member. So it begins afresh until it has served.
	first := id.Generation == identity.FirstGeneration
	if first || m.dir.Epoch() != m.cfg.Epoch || !m.dir.HasLog() {
		if err := m.clearDir(); err != nil {
			return nil, err
		}
		var err error
		switch {
		case first:
			err = m.dir.Stamp(m.cfg.Epoch)
		case m.dir.Staged().Epoch() == m.cfg.Epoch:
			err = m.dir.Adopt()
		default:
			err = fmt.Errorf("the restored data in %s is gone; run `glusterd2 recover --from-backup FILE`", m.dir.Staged())
		}
		if err != nil {
			return nil, err
		}
	}
	server, err := m.start(nil)
	if err != nil {
		return nil, err
	}
	if first {
		select {
		case <-server.Serving():
		case <-server.Crashed():
			return nil, server.Stop()
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), server.Stop())
		}
	}
	if err := m.cfg.Identity.Update(func(id *identity.Identity) { id.MemberID = server.ID() }); err != nil {
		return nil, errors.Join(err, server.Stop())
	}
	return server, nil
}

// resume starts a member that has run before, if its data is sound. etcd would
// take the whole process down on data that is not.
func (m *Member) resume(ctx context.Context) (*embedded.Server, error) {
	// A full disk ends etcd and harms none of its data. So the member keeps
	// its seat, like any that is down, and starts as soon as there is room.
	if err := checkFreeSpace(m.cfg.StateDir); err != nil {
		return nil, err
	}
	note := filepath.Join(m.runDir, crashNote)
	if cause, err := os.ReadFile(note); err == nil && os.Remove(note) == nil {
		err := embedded.Damaged(errors.New(string(cause)))
		if !errors.Is(err, embedded.ErrDamaged) {
			// If the cause lasts, the next start ends in another restart of the daemon.
			m.set("", nil)
			wake.After(ctx, crashDelay)
		}
		return nil, err
	}
	if err := m.dir.CheckInChild(ctx); err != nil {
		return nil, err
	}
	log, err := m.dir.ReadLog()
	if err == nil {
		err = m.dir.CheckProgress(log)
	}
	if err != nil {
		return nil, err
	}
	// A missing stamp proves nothing. The member's id, below, does.
	if stamp := m.dir.Epoch(); stamp.Generation != 0 && stamp != m.cfg.Epoch {
		return nil, fmt.Errorf("%w: it belongs to another pool or generation", embedded.ErrDamaged)
	}
	m.set(mesh.Starting, nil)
	server, err := m.start(nil)
	switch {
	case errors.Is(err, embedded.ErrCrashed):
		return nil, err
	case err != nil:
		return nil, embedded.Damaged(err)
	case server.ID() != m.cfg.Identity.Get().MemberID:
		return nil, errors.Join(fmt.Errorf("%w: it is another member's", embedded.ErrDamaged), server.Stop())
	}
	return server, nil
}

// join waits until the leader gives this peer a seat, and starts a learner.
func (m *Member) join(ctx context.Context) (*embedded.Server, error) {
	if err := m.clearDir(); err != nil {
		return nil, err
	}
	var memberID uint64
	err := m.cfg.View.Await(ctx, func() bool {
		if _, seated := m.cfg.Store.Snapshot().Seat(m.cfg.Self); !seated || !m.cfg.Store.Quorate() {
			return false
		}
		if snap, err := m.cfg.Store.Sync(ctx); err == nil {
			seat, _ := snap.Seat(m.cfg.Self)
			memberID = seat.MemberID
		}
		return memberID != 0
	})
	if err != nil {
		return nil, err
	}
	// The id is recorded first. After a crash from here on, the member is
	// resumed or replaced, and never started empty a second time.
	if err := m.dir.Stamp(m.cfg.Epoch); err != nil {
		return nil, err
	}
	if err := m.cfg.Identity.Update(func(id *identity.Identity) { id.MemberID = memberID }); err != nil {
		return nil, err
	}
	m.set(mesh.Starting, nil)
	m.cfg.Log.Info("joining the store as a learner")

	limited, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	for {
		server, err := m.startLearner(limited, memberID)
		if err == nil || errors.Is(err, embedded.ErrCrashed) || errors.Is(err, embedded.ErrDamaged) {
			return server, err
		}
		if m.dir.HasLog() || !wake.After(limited, retryDelay) {
			return nil, fmt.Errorf("%w: the learner did not start: %w", embedded.ErrDamaged, err)
		}
	}
}

func (m *Member) startLearner(ctx context.Context, memberID uint64) (*embedded.Server, error) {
	list, err := m.cfg.Client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	members := map[string]string{}
	for _, member := range list.Members {
		address, err := url.Parse(member.PeerURLs[0])
		if err != nil {
			return nil, err
		}
		if member.ID != memberID {
			members[strconv.FormatUint(member.ID, 16)] = address.Host
		} else if member.Name != "" || !member.IsLearner {
			// It would vote again with no memory of its earlier votes.
			return nil, fmt.Errorf("%w: its member has run before", embedded.ErrDamaged)
		}
	}
	if len(members) == len(list.Members) {
		return nil, fmt.Errorf("%w: its member was removed", embedded.ErrDamaged)
	}
	return m.start(members)
}

// becomeClient follows the loss of the seat. The peer serves on as a client.
func (m *Member) becomeClient(damaged bool) error {
	if damaged && m.dir.Exists() {
		if err := m.logAside(m.dir.SetAside("damaged", time.Now())); err != nil {
			return err
		}
	}
	if err := m.cfg.Identity.Update(func(id *identity.Identity) { id.MemberID = 0 }); err != nil {
		return err
	}
	m.set("", nil)
	m.cfg.Log.Info("this peer is now a client of the store")
	return nil
}

// clearDir moves away the data of a member that this peer no longer is.
func (m *Member) clearDir() error {
	switch stamp := m.dir.Epoch(); {
	case !m.dir.Exists():
		return nil
	case stamp.Generation == 0 || (stamp.Pool == m.cfg.Epoch.Pool && stamp != m.cfg.Epoch):
		// It may hold changes that the recovered store lacks.
		return m.logAside(m.dir.SetAside("superseded", time.Now()))
	}
	return m.logAside(m.dir.Retire())
}

func (m *Member) logAside(path string, err error) error {
	if err == nil {
		m.cfg.Log.WithField("path", path).Info("set the old store data aside")
	}
	return err
}

func (m *Member) start(join map[string]string) (*embedded.Server, error) {
	if err := m.writeCertificates(); err != nil {
		return nil, err
	}
	server, err := embedded.Start(embedded.Config{
		Name:          m.cfg.Self.String(),
		DataDir:       string(m.dir),
		RunDir:        m.runDir,
		PeerAddress:   m.cfg.Addresses.Presence().EtcdPeerAddress,
		ClientAddress: m.cfg.Addresses.Presence().EtcdClientAddress,
		Join:          join,
		Token:         embedded.Token(m.cfg.Epoch),
		Quota:         m.cfg.Quota,
		Log:           m.cfg.Log,
	})
	crash.Point("started a member")
	return server, err
}

func (m *Member) writeCertificates() error {
	pem, err := m.cfg.Certs.PEM()
	if err != nil {
		return err
	}
	return embedded.WriteCertificates(m.runDir, m.cfg.Identity.Get().Authority, pem)
}
