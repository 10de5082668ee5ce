package brick

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// fakePeers is a PeerClient that calls the pool's peers directly.
type fakePeers struct{ pool *pool }

// daemonRun is one run of a peer's daemon.
type daemonRun struct {
	id uuid.UUID
	*Parts
}

// on calls a peer's daemon, unless it is down.
func on[A any](f fakePeers, peer uuid.UUID, call func(*daemonRun) (A, error)) (answer A, _ error) {
	if run := f.pool.runOf(peer); run != nil {
		return call(run)
	}
	return answer, transaction.ErrOffline
}

func (f fakePeers) send(peer uuid.UUID, call func(*daemonRun) error) error {
	_, err := on(f, peer, func(d *daemonRun) (struct{}, error) { return struct{}{}, call(d) })
	return err
}

func (f fakePeers) Online(peer uuid.UUID) bool { return f.pool.runOf(peer) != nil }

func (f fakePeers) RunOf(peer uuid.UUID) uuid.UUID {
	id, _ := on(f, peer, func(d *daemonRun) (uuid.UUID, error) { return d.id, nil })
	return id
}

func (f fakePeers) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	return on(f, peer, func(d *daemonRun) (wire.Report, error) { return d.Reporter.Report(ctx, q) })
}

func (f fakePeers) Fragments(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	return on(f, q.Brick.PeerID, func(d *daemonRun) ([]wire.Fragment, error) { return d.Scrubber.Fragments.Read(ctx, q) })
}

func (f fakePeers) Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return on(f, q.Brick.PeerID, func(d *daemonRun) (wire.NameAnswer, error) { return d.Scrubber.Names.Read(ctx, q) })
}

func (f fakePeers) ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return on(f, q.Brick.PeerID, func(d *daemonRun) (wire.NameAnswer, error) { return d.Scrubber.Replicas.ReplicaNames(ctx, q) })
}

func (f fakePeers) Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error) {
	return on(f, q.Brick.PeerID, func(d *daemonRun) (wire.IndexAnswer, error) { return d.Scrubber.Replicas.Indexed(ctx, q) })
}

func (f fakePeers) ViewDirectory(ctx context.Context, q wire.DirectoryQuery) (wire.DirectoryView, error) {
	return on(f, q.Brick.PeerID, func(d *daemonRun) (wire.DirectoryView, error) { return d.Mender.ViewDirectory(ctx, q) })
}

func (f fakePeers) RecordBlames(ctx context.Context, q state.BrickRef) (wire.BlameOutcome, error) {
	return on(f, q.PeerID, func(d *daemonRun) (wire.BlameOutcome, error) { return d.Scrubber.Replicas.RecordBlames(ctx, q) })
}

func (f fakePeers) CompareNames(ctx context.Context, q state.BrickRef) error {
	return f.send(q.PeerID, func(d *daemonRun) error { return d.Scrubber.Names.Compare(ctx, q) })
}

func (f fakePeers) RepairFragment(ctx context.Context, q wire.FragmentRepair) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Scrubber.Fragments.RepairFragment(ctx, q) })
}

func (f fakePeers) HoldHeals(ctx context.Context, q wire.HealHold) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Scrubber.Names.HoldHeals(ctx, q) })
}

func (f fakePeers) Blame(ctx context.Context, q wire.Blame) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Scrubber.Replicas.Blame(ctx, q) })
}

func (f fakePeers) MoveName(ctx context.Context, q wire.NameMove) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Scrubber.Renames.MoveName(ctx, q) })
}

func (f fakePeers) Park(ctx context.Context, q wire.StaleName) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Scrubber.Replicas.Park(ctx, q) })
}

func (f fakePeers) MergeCopies(ctx context.Context, q wire.CopyMerge) error {
	return f.send(q.Brick.PeerID, func(d *daemonRun) error { return d.Mender.MergeCopies(ctx, q) })
}
