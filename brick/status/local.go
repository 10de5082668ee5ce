package status

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Local is this peer's view of its own bricks: their records, and the table.
type Local struct {
	Self  uuid.UUID
	Store *store.Store
	Table *Table
	// Presence says where clients reach the daemon and the bricks, which may change. It must not wait.
	Presence func() state.Presence
	// Online reports whether another peer answers. It must not wait.
	Online  func(uuid.UUID) bool
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Ref names a brick of this peer.
func (l Local) Ref(id uuid.UUID) state.BrickRef { return state.BrickRef{ID: id, PeerID: l.Self} }

// Find returns the latest record of a brick of this peer, and its place. The volume and
// subvolume are zero unless placed is set.
func (l Local) Find(id uuid.UUID) (b state.Brick, v state.Volume, subvol state.Subvol, placed bool) {
	snap := l.Store.Snapshot()
	b, _ = snap.Brick(l.Ref(id))
	v, subvol, placed = PlaceOf(snap, b)
	return b, v, subvol, placed
}

// Away reports whether a slot's brick is on another peer, which does not answer.
func (l Local) Away(slot state.Slot) bool { return slot.PeerID != l.Self && !l.Online(slot.PeerID) }

// LogFor returns the log of a brick, with the id of the request that it is being worked on for.
func (l Local) LogFor(id uuid.UUID, volume string) logrus.FieldLogger {
	fields := logrus.Fields{"brick": id, "volume": volume}
	if request := l.Table.Get(id).Cause.Request; request != "" {
		fields[trace.Field] = request
	}
	return l.Log.WithFields(fields)
}

// Amend changes a brick's record, unless it is gone.
func (l Local) Amend(ctx context.Context, id uuid.UUID, change func(*state.Brick)) error {
	_, err := l.Store.Update(ctx, func(c *store.Change) error {
		if b, ok := c.Brick(l.Ref(id)); ok {
			change(&b)
			c.Put(b)
		}
		return nil
	})
	return err
}

// ServingPath refuses a brick that does not run, whose bare mount point would
// pass for a brick that lacks every file.
func (l Local) ServingPath(id uuid.UUID) (string, error) {
	b, ok := l.Store.Snapshot().Brick(l.Ref(id))
	if !ok || !l.Table.Get(id).Online() {
		return "", fmt.Errorf("brick %s does not run on this peer", id)
	}
	return b.Path, nil
}

// ClientOf calls a running brick in the daemon's own name.
func (l Local) ClientOf(p *process.Brick, login state.Login) rpc.BrickClient {
	address := net.JoinHostPort(l.Presence().Host(), strconv.Itoa(p.Port))
	return rpc.BrickClient{Address: address, Path: p.Path, Slot: "glusterd2", Login: login}
}

// SlotClient calls a brick in the name of the slot that it fills.
func SlotClient(v state.Volume, b state.Brick, port int) rpc.BrickClient {
	address := net.JoinHostPort(b.Host, strconv.Itoa(port))
	return rpc.BrickClient{Address: address, Path: b.Path, Slot: volfile.SlotName(v, b), Login: v.Login}
}

// CallTimeout bounds a call to a running brick.
const CallTimeout = 2 * time.Second
