// Package repair gives slots new bricks and fills them. One path serves an operator's
// replacement, a higher replica count, the repair of absent bricks and a drain.
//
// decide.go says which bricks repair and drains replace, and when; replace.go takes
// an operator's choice. Both go through execute.go. Whether a replacement is safe,
// and each step of the rebuild that follows, is decided in package rebuild.
package repair

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Finder tells the planner about the peers. A candidate.Finder is one.
type Finder interface {
	FailedDevices(ctx context.Context) placement.FailedDevices
	List(snap *store.Snapshot, outages candidate.Outages) []placement.Candidate
}

// Config is what a Repairer needs.
type Config struct {
	Store  *store.Store
	Peers  transaction.Peers
	Finder Finder
	// IsLeader reports whether this peer leads the pool. Run acts only then.
	IsLeader func() bool
	Graces   Graces
	Metrics  *controller.Metrics
	Log      logrus.FieldLogger
}

// Repairer decides on replacements and carries their rebuilds through.
type Repairer struct {
	cfg Config
	// beginning is held while a rebuild is counted and begun.
	beginning sync.Mutex
}

// New returns a Repairer. No rebuild goes on unless its owner also calls Run.
func New(cfg Config) *Repairer { return &Repairer{cfg: cfg} }

// ErrConflict asks for another try, from a newer snapshot.
var ErrConflict = errors.New("the subvolume has changed since it was looked at")

// BlockedError says why a replacement or a rebuild cannot go on for now.
type BlockedError = rebuild.BlockedError

// InvalidError is a request that does not fit its volume.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(format string, args ...any) error {
	return &InvalidError{Message: fmt.Sprintf(format, args...)}
}
