package rename

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/splitdir"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Peers reaches the bricks of every peer, this one included.
type Peers interface {
	Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	Blame(ctx context.Context, blame wire.Blame) error
	ViewDirectory(ctx context.Context, q wire.DirectoryQuery) (wire.DirectoryView, error)
	MergeCopies(ctx context.Context, u wire.CopyMerge) error
}

// Heals has the self-heal daemon work off a brick's backlog.
type Heals interface {
	HealNow(id uuid.UUID)
}

// Scrubber compares the bricks of a subvolume.
type Scrubber interface {
	NamesChanged(id uuid.UUID)
}

// Mender mends a directory on all bricks of a volume, and does this peer's share in another's mend.
type Mender struct {
	local    status.Local
	peers    Peers
	heals    Heals
	scrubber Scrubber
}

// NewMender returns a Mender.
func NewMender(local status.Local, peers Peers, heals Heals, scrubber Scrubber) *Mender {
	return &Mender{local: local, peers: peers, heals: heals, scrubber: scrubber}
}

// mend leaves a directory under one name on every brick. It calls found if that takes a change.
func (m *Mender) mend(ctx context.Context, v state.Volume, dir uuid.UUID, names []wire.Name, found func()) error {
	ctx, cancel := context.WithTimeout(ctx, mendTimeout)
	defer cancel()
	r := splitdir.Repair{
		MergeCopies: m.peers.MergeCopies, Ask: m.peers.Names, Blame: m.peers.Blame,
		Pause: movePause, Found: found,
	}
	for _, subvol := range v.Subvols {
		r.Subvols = append(r.Subvols, subvol.WithoutQueued())
	}
	r.View = func(ctx context.Context, q wire.DirectoryQuery) (wire.DirectoryView, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return m.peers.ViewDirectory(ctx, q)
	}
	r.Connect = func(ctx context.Context, slot state.Slot, port int) (splitdir.Locker, error) {
		b, _ := m.local.Store.Snapshot().Brick(slot.BrickRef)
		return connectTo(ctx, v, b, port)
	}
	kept, hidden, err := r.Run(ctx, dir, names)
	if err != nil {
		err = fmt.Errorf("directory %s, named %q: %w", dir, names[0].Base, err)
	} else if kept != nil {
		m.local.Log.WithFields(logrus.Fields{"volume": v.Name, "directory": dir, "name": string(kept.Base)}).
			Warn("a directory's rename had reached only some subvolumes; it has one name again")
	}
	if hidden {
		m.relink(ctx, v)
	}
	return err
}

func connectTo(ctx context.Context, v state.Volume, b state.Brick, port int) (*rpc.Locker, error) {
	return status.SlotClient(v, b, port).Hold(ctx)
}

// relink calls for link files, as after an expansion. GlusterFS gave the directory
// that it made twice a new layout, so its files may lie elsewhere than they hash to.
func (m *Mender) relink(ctx context.Context, v state.Volume) {
	if _, err := m.local.Store.Update(ctx, func(c *store.Change) error {
		if now, _ := c.Volume(v.Name); now.ID == v.ID && (!now.Scattered || now.Linked) {
			now.Scattered, now.Linked = true, false
			c.Put(now)
		}
		return nil
	}); err != nil {
		m.local.Log.WithField("volume", v.Name).WithError(err).Warn("cannot record that files may lack their link files")
	}
}

// ViewDirectory says under which names a running brick has a directory.
func (m *Mender) ViewDirectory(_ context.Context, q wire.DirectoryQuery) (wire.DirectoryView, error) {
	path, err := m.local.ServingPath(q.Brick.ID)
	if err != nil {
		return wire.DirectoryView{}, err
	}
	b, _ := m.local.Store.Snapshot().Brick(m.local.Ref(q.Brick.ID))
	s, err := splitdir.View(anoninode.DirOf(path, b.VolumeID), q)
	s.Port, _ = m.local.Table.Port(path)
	return s, err
}

// MergeCopies brings back what a second copy of a directory hides on a running brick. It
// goes on if the caller ends, since the other bricks do.
func (m *Mender) MergeCopies(ctx context.Context, u wire.CopyMerge) error {
	path, err := m.local.ServingPath(u.Brick.ID)
	if err != nil {
		return err
	}
	snap := m.local.Store.Snapshot()
	b, _ := snap.Brick(m.local.Ref(u.Brick.ID))
	if v, subvol, _ := status.PlaceOf(snap, b); subvol.Kind == state.Disperse && len(u.Access) > 0 {
		// No heal could reach what was hidden, so a brick may lack it.
		defer func() {
			_ = ecdir.NeedsEntryCheck(path).Set() // Without the note, only health does not wait.
			m.scrubber.NamesChanged(b.ID)
		}()
		// A heal removes a name that too few bricks have yet, and the caller's locks end with it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		port, _ := m.local.Table.Port(path)
		locker, err := connectTo(ctx, v, b, port)
		if err != nil {
			return err
		}
		defer locker.Close()
		for dir := range u.Access {
			// A heal waits at one brick only, and must pass the others too.
			if err := locker.TryBeside(ctx, subvol.Name, dir); err != nil && !errors.Is(err, syscall.EAGAIN) {
				return err
			}
		}
	}
	defer m.heals.HealNow(b.ID)
	return splitdir.MergeCopies(path, u)
}
