package member

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

const defragment mesh.Procedure[struct{}, struct{}] = "defragment"

const (
	// historyKept is how many revisions a lagging watch can catch up on.
	// One that lags further loads all records again.
	historyKept = 1000
	// A database of this size is defragmented once this share of it is waste.
	defragmentSize    = 100 << 20
	defragmentPercent = 45
)

// space is all that a decision about the store's size depends on.
type space struct {
	quota int64
	// full is set while the quota alarm is raised.
	full                bool
	revision, compacted int64
	// mayDisrupt is set if the store can spare a member for a moment.
	mayDisrupt bool
	// members holds those that answer.
	members map[uuid.UUID]mesh.Member
	// defragmented holds the revision at which each was last defragmented.
	defragmented map[uuid.UUID]int64
}

// maintenanceStep is one step of maintenance. At most one field is set.
type maintenanceStep struct {
	compactTo  int64
	defragment uuid.UUID
	disarm     bool
}

// next works towards room in the order that etcd needs: compact, defragment
// one member at a time, and only then lift the alarm. With the alarm raised
// the store is down already, so defragmenting is a repair and is not guarded.
func (s space) next() maintenanceStep {
	tight, roomy := s.full, len(s.members) > 0
	for _, m := range s.members {
		tight = tight || m.InUse > s.quota/2
		roomy = roomy && m.Size < s.quota-s.quota/20
	}
	switch {
	case tight && s.compacted < s.revision:
		return maintenanceStep{compactTo: s.revision}
	case s.revision-s.compacted >= 2*historyKept:
		return maintenanceStep{compactTo: s.revision - historyKept}
	}
	for id, m := range s.members {
		wasteful := m.Size >= min(defragmentSize, s.quota/2) && (m.Size-m.InUse)*100 >= m.Size*defragmentPercent
		if s.defragmented[id] != s.revision && (s.full || (wasteful && s.mayDisrupt)) {
			return maintenanceStep{defragment: id}
		}
	}
	return maintenanceStep{disarm: s.full && roomy}
}

// noteCompaction also makes every member due again, since a compaction frees
// pages and leaves the revision as it is.
func (s *space) noteCompaction(revision int64) {
	s.compacted = revision
	clear(s.defragmented)
}

// maintenanceInterval spaces the steps of maintenance.
const maintenanceInterval = 500 * time.Millisecond

// Voters describes the store's members: Cluster from the heartbeats, and Examine from probes made now.
type Voters interface {
	Cluster(snap *store.Snapshot, answers bool) quorum.Cluster
	Examine(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Cluster
}

// MaintenanceConfig is what a Maintenance needs.
type MaintenanceConfig struct {
	// Quota bounds each member's database, in bytes.
	Quota   int64
	Client  *clientv3.Client
	Store   *store.Store
	Mesh    *mesh.Mesh
	Member  *Member
	Voters  Voters
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Maintenance keeps the store within its quota.
type Maintenance struct {
	cfg    MaintenanceConfig
	space  space
	logged controller.LogOnce
}

// NewMaintenance returns a Maintenance that has yet to Run.
func NewMaintenance(cfg MaintenanceConfig) *Maintenance {
	return &Maintenance{cfg: cfg, space: space{quota: cfg.Quota, defragmented: map[uuid.UUID]int64{}}}
}

// Run maintains the store whenever this peer's member leads, until ctx ends. No record
// wakes it, since sizes and alarms are none.
func (m *Maintenance) Run(ctx context.Context) {
	c := controller.New(controller.Config[controller.Only]{
		Name: "store-maintenance", Reconcile: m.reconcile, Metrics: m.cfg.Metrics,
		Runs: func() bool { return m.cfg.Member.Leading() != nil },
	})
	c.WakeAfter(controller.Only{}, controller.Background, maintenanceInterval)
	c.Run(ctx)
}

func (m *Maintenance) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	worked, err := m.step(ctx)
	if m.logged.IsNew(err) && ctx.Err() == nil {
		m.cfg.Log.WithError(err).Warn("cannot make room in the store yet")
	}
	switch {
	case worked && err == nil && m.space.full:
		// Under the alarm nothing is written, so go on at once.
		return controller.Result{After: time.Nanosecond}, nil
	case worked || err != nil:
		// Or a busy store would be compacted without pause.
		return controller.Result{After: maintenanceInterval}, err
	}
	return controller.Result{After: wake.UntilBeat(maintenanceInterval)}, nil
}

// step reports whether it went on to compact or to defragment.
func (m *Maintenance) step(ctx context.Context) (bool, error) {
	// This must not wait for the records: a store that was recovered with its
	// alarm raised cannot open its generation until the alarm is lifted.
	server := m.cfg.Member.Leading()
	if server == nil {
		return false, nil
	}
	s, snap, alarms := &m.space, m.cfg.Store.Snapshot(), server.FullMembers()
	s.full, s.revision, s.members = len(alarms) > 0, server.Revision(), map[uuid.UUID]mesh.Member{}
	for id, seen := range m.cfg.Mesh.Statuses() {
		if !seen.Reachable || seen.Member.Phase != mesh.Running {
			continue
		}
		// A size from before a defragmentation would pass for a lack of room.
		if !s.full || m.cfg.Mesh.Answers(ctx, id) {
			s.members[id] = m.cfg.Mesh.Status(id).Member
		}
	}
	s.mayDisrupt = m.cfg.Voters.Cluster(snap, m.cfg.Store.Quorate()).MayDisrupt() == nil

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var err error
	switch c := s.next(); {
	case c.compactTo != 0:
		_, err = m.cfg.Client.Compact(ctx, c.compactTo, clientv3.WithCompactPhysical())
		if err == nil || errors.Is(err, rpctypes.ErrCompacted) {
			s.noteCompaction(c.compactTo)
			err = nil
		}
		return true, err
	case c.defragment != uuid.Nil:
		if !s.full && m.cfg.Voters.Examine(ctx, snap, true).MayDisrupt() != nil {
			return false, nil
		}
		// Under the alarm the revision stands still, so a failure that counted
		// as done would never be made up for.
		if _, err = defragment.Call(ctx, m.cfg.Mesh, c.defragment, struct{}{}); err == nil {
			s.defragmented[c.defragment] = s.revision
		}
		m.cfg.Mesh.Probe(ctx, c.defragment, false)
		return true, err
	case c.disarm:
		for _, member := range alarms {
			_, disarmErr := m.cfg.Client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: member, Alarm: pb.AlarmType_NOSPACE})
			err = errors.Join(err, disarmErr)
		}
		if err == nil {
			// The next alarm may come at this same revision.
			clear(s.defragmented)
			m.cfg.Log.Warn("the store reached its quota; compacted it and lifted the alarm")
		}
	case s.full:
		err = errors.New("its records alone fill the quota; restart the voters one by one with a higher --store-quota")
	}
	return false, err
}

func (m *Member) answerDefragment(ctx context.Context, _ struct{}) (struct{}, error) {
	server := m.Running()
	if server == nil {
		return struct{}{}, net.ErrClosed
	}
	// The member must have applied the compaction that this follows.
	if err := server.Examine(ctx, examineTimeout); err != nil {
		return struct{}{}, err
	}
	m.cfg.Log.Info("defragmenting this peer's copy of the store")
	return struct{}{}, server.Defragment(ctx)
}
