// Package brick brings this peer's bricks to their recorded state.
//
// A change of a record wakes the bricks that it concerns (events.go). A pass over one
// brick (reconcile.go) then takes steps until none is left, each decided (decide.go) from
// a view of the store that was confirmed just before: provision.go makes and mounts its
// storage, start.go starts it, and stop.go stops it. Without quorum no step is taken, and
// whatever runs is left running.
//
// Every other job on this peer's bricks has a package below this one. parts.go wires them.
package brick

import (
	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/rename"
	"github.com/bricklayer-storage/bricklayer/brick/scrub"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// PeerClient reaches the bricks of every peer, this one included.
type PeerClient interface {
	scrub.Peers
	rename.Peers
	// RunOf is new at each start of a peer's daemon. It must not wait.
	RunOf(peer uuid.UUID) uuid.UUID
}

// Config is what the Parts need.
type Config struct {
	Self uuid.UUID
	// Presence says where clients reach the Server and the bricks, which may change. It must not wait.
	Presence       func() state.Presence
	RunDir, LogDir string
	// StateDir has the list of used brick ports, and is kept free of explicit bricks.
	StateDir string
	// Socket is the Unix socket whose connections reach the Server. Bricks
	// fetch their volfiles from it and sign in on it.
	Socket string
	Ports  brickport.Range
	Store  *store.Store
	// Online reports whether another peer answers. It must not wait.
	Online func(uuid.UUID) bool
	// HasQuorum, unless nil, reports whether another peer reaches the store. It must not wait.
	HasQuorum func(uuid.UUID) bool
	// Emit, unless nil, hears of a process that has started, stopped or
	// crashed, as the name of an event. It must not wait.
	Emit    func(event string, b state.Brick, cause error)
	Peers   PeerClient
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Check reports, in one line, a missing program that every peer needs.
func Check() error {
	if err := install.Check(); err != nil {
		return err
	}
	return storage.CheckFilesystems()
}
