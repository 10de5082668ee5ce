package peerapi

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	requestHeal   mesh.Procedure[wire.HealRequest, struct{}]              = "order-heal"
	identifyFiles mesh.Procedure[wire.FileQuery, []wire.File]             = "identify-files"
	readFragments mesh.Procedure[wire.FileQuery, []wire.Fragment]         = "read-fragments"
	mendFragment  mesh.Procedure[wire.FragmentRepair, struct{}]           = "mend-fragment"
	readNames     mesh.Procedure[wire.NameQuery, wire.NameAnswer]         = "read-names"
	compareNames  mesh.Procedure[state.BrickRef, struct{}]                = "compare-names"
	holdHeals     mesh.Procedure[wire.HealHold, struct{}]                 = "hold-heals"
	blameNames    mesh.Procedure[wire.Blame, struct{}]                    = "blame-names"
	readIndex     mesh.Procedure[wire.IndexQuery, wire.IndexAnswer]       = "read-index"
	recordBlames  mesh.Procedure[state.BrickRef, wire.BlameOutcome]       = "record-blames"
	replicaNames  mesh.Procedure[wire.NameQuery, wire.NameAnswer]         = "read-replica-names"
	parkName      mesh.Procedure[wire.StaleName, struct{}]                = "park-name"
	moveName      mesh.Procedure[wire.NameMove, struct{}]                 = "move-name"
	viewDirectory mesh.Procedure[wire.DirectoryQuery, wire.DirectoryView] = "sight-directory"
	mergeCopies   mesh.Procedure[wire.CopyMerge, struct{}]                = "unhide-files"
)

func serveHeals(m *mesh.Mesh, bricks *brick.Parts) {
	receive(m, requestHeal, bricks.SelfHeal.Heal)
	identifyFiles.Serve(m, bricks.Scrubber.Names.Identify)
	readFragments.Serve(m, bricks.Scrubber.Fragments.Read)
	receive(m, mendFragment, bricks.Scrubber.Fragments.RepairFragment)
	readNames.Serve(m, bricks.Scrubber.Names.Read)
	receive(m, compareNames, bricks.Scrubber.Names.Compare)
	receive(m, holdHeals, bricks.Scrubber.Names.HoldHeals)
	receive(m, blameNames, bricks.Scrubber.Replicas.Blame)
	readIndex.Serve(m, bricks.Scrubber.Replicas.Indexed)
	recordBlames.Serve(m, bricks.Scrubber.Replicas.RecordBlames)
	replicaNames.Serve(m, bricks.Scrubber.Replicas.ReplicaNames)
	receive(m, parkName, bricks.Scrubber.Replicas.Park)
	receive(m, moveName, bricks.Scrubber.Renames.MoveName)
	viewDirectory.Serve(m, bricks.Mender.ViewDirectory)
	receive(m, mergeCopies, bricks.Mender.MergeCopies)
}

// Heal has a peer's self-heal daemon crawl its bricks of a volume.
func (c Client) Heal(ctx context.Context, peer uuid.UUID, request wire.HealRequest) error {
	return send(ctx, c, requestHeal, peer, request)
}

// Identify adds to files what a brick knows of them.
func (c Client) Identify(ctx context.Context, q wire.FileQuery) ([]wire.File, error) {
	return call(ctx, c, identifyFiles, q.Brick.PeerID, q)
}

// Fragments describes a disperse brick's parts of files.
func (c Client) Fragments(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	return call(ctx, c, readFragments, q.Brick.PeerID, q)
}

// RepairFragment has a disperse brick do its share in a repair.
func (c Client) RepairFragment(ctx context.Context, mend wire.FragmentRepair) error {
	return send(ctx, c, mendFragment, mend.Brick.PeerID, mend)
}

// Names answers from a brick's directories.
func (c Client) Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return call(ctx, c, readNames, q.Brick.PeerID, q)
}

// CompareNames has a disperse brick compare the names on all bricks of its subvolume.
func (c Client) CompareNames(ctx context.Context, ref state.BrickRef) error {
	return send(ctx, c, compareNames, ref.PeerID, ref)
}

// HoldHeals sets or drops a brick's hold on full heals.
func (c Client) HoldHeals(ctx context.Context, hold wire.HealHold) error {
	return send(ctx, c, holdHeals, hold.Brick.PeerID, hold)
}

// Blame has a replica blame another for a directory.
func (c Client) Blame(ctx context.Context, blame wire.Blame) error {
	return send(ctx, c, blameNames, blame.Brick.PeerID, blame)
}

// Indexed answers from a replica's xattrop index.
func (c Client) Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error) {
	return call(ctx, c, readIndex, q.Brick.PeerID, q)
}

// RecordBlames has a replica write the blames that GlusterFS had no room for.
func (c Client) RecordBlames(ctx context.Context, ref state.BrickRef) (wire.BlameOutcome, error) {
	return call(ctx, c, recordBlames, ref.PeerID, ref)
}

// ReplicaNames is Names for a replica that need not run.
func (c Client) ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return call(ctx, c, replicaNames, q.Brick.PeerID, q)
}

// Park takes a stale name from a replica.
func (c Client) Park(ctx context.Context, stale wire.StaleName) error {
	return send(ctx, c, parkName, stale.Brick.PeerID, stale)
}

// MoveName changes a name on a disperse brick.
func (c Client) MoveName(ctx context.Context, move wire.NameMove) error {
	return send(ctx, c, moveName, move.Brick.PeerID, move)
}

// ViewDirectory says under which names a brick has a directory.
func (c Client) ViewDirectory(ctx context.Context, q wire.DirectoryQuery) (wire.DirectoryView, error) {
	return call(ctx, c, viewDirectory, q.Brick.PeerID, q)
}

// MergeCopies brings back what a second copy of a directory hides on a brick.
func (c Client) MergeCopies(ctx context.Context, u wire.CopyMerge) error {
	return send(ctx, c, mergeCopies, u.Brick.PeerID, u)
}
