// Package heal keeps the old names of its parts working until their callers have moved.
package heal

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/oldbrick"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/splitdir"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// These have moved.
type (
	Backlog      = healindex.Backlog
	Query        = healindex.Query
	IndexGap     = healindex.Gap
	Sightings    = healindex.History
	Handover     = healindex.PendingMarker
	Return       = afr.StartingReplica
	MissedChange = afr.MissedChange
	Leftovers    = anoninode.Leftovers
	Siblings     = ec.PeerClient
	Settler      = ec.Repairer
	Outcome      = ec.Outcome
	Suspect      = ec.Suspect
	Doubt        = ecdir.NeedsEntryCheck
	Hold         = ecdir.HealHold
	FileSystem   = splitdir.FileSystem
	Locker       = splitdir.Locker
	Move         = splitdir.Rename
	MoveWatch    = splitdir.Watch
	Brick        = glfsheal.Brick
	Failure      = glfsheal.Failure
	Policy       = glfsheal.Policy
	Resolution   = glfsheal.Resolution
	Tool         = glfsheal.Client
	View         = glfsheal.View
)

// These have moved.
const (
	AsideDir    = ondisk.SetAsideDir
	SettleTime  = ondisk.DirtyGrace
	Limit       = healindex.Limit
	MaxWrite    = ec.MaxWrite
	BiggerFile  = glfsheal.BiggerFile
	LatestMtime = glfsheal.LatestMtime
	SourceBrick = glfsheal.SourceBrick
	Pending     = glfsheal.Pending
	Summary     = glfsheal.Summary
	SplitBrain  = glfsheal.SplitBrain
	Unknown     = glfsheal.Unknown
)

// These have moved.
var (
	ErrUnwanted       = ondisk.ErrUnwanted
	Flush             = ondisk.Flush
	Identify          = ondisk.Identify
	ReadFragment      = ondisk.ReadFragment
	XattropIndex      = ondisk.XattropPath
	Read              = healindex.Read
	MarksOf           = healindex.MarksOf
	Relist            = healindex.Relist
	Reindex           = healindex.Reindex
	MakeIndexBases    = healindex.MakeBases
	Replaced          = healindex.Replaced
	Indexed           = healindex.Indexed
	HasIndexed        = healindex.HasIndexed
	ReadNames         = compare.ReadNames
	Missing           = compare.Missing
	Longest           = compare.Longest
	WithName          = compare.WithName
	ErrTooFew         = afr.ErrTooFew
	ErrNoRoomForBlame = afr.ErrNoRoomForBlame
	BlameAll          = afr.BlameAll
	BlameMissing      = afr.BlameMissing
	BlameNames        = afr.BlameNames
	Unblamed          = afr.Unblamed
	LimitsAttributes  = afr.LimitsAttributes
	ReadLeftovers     = anoninode.ReadLeftovers
	Mend              = ec.Apply
	ReadExtents       = ec.ReadExtents
	ReadMetadata      = ec.ReadMetadata
	ReadSuspect       = ec.ReadSuspect
	ChangedSince      = ec.ChangedSince
	IndexedChanges    = ec.IndexedChanges
	MarkShort         = ec.MarkShort
	Versions          = ec.Versions
	Settle            = ec.RepairPartialWrites
	SettleSuspects    = ec.RepairSuspects
	SettleMetadata    = ec.RepairMetadata
	ErrHeld           = ecdir.ErrHeld
	ErrNameless       = ecdir.ErrNameless
	MoveName          = ecdir.MoveName
	StillDue          = ecdir.StillDue
	RemoveHalfMade    = ecdir.RemoveHalfMade
	ErrUnsettled      = splitdir.ErrBusy
	EachDirectory     = splitdir.EachDirectory
	Suspects          = splitdir.Find
	WatchMoves        = splitdir.NewWatch
	NamesOfMoves      = splitdir.NamesOfRenames
	Unhide            = splitdir.MergeCopies
	ReadRemains       = oldbrick.Read
	NotInSplitBrain   = glfsheal.NotInSplitBrain
)

// Comparison is compare.Comparison.
type Comparison compare.Comparison

// MarkUnlike is ecdir.MarkMismatched.
func (c Comparison) MarkUnlike(ctx context.Context, wanted func() bool) (map[uuid.UUID]bool, error) {
	return ecdir.MarkMismatched(ctx, compare.Comparison(c), wanted)
}

// MarkBehind is ec.MarkBehind.
func (c Comparison) MarkBehind(ctx context.Context, wanted func() bool) (int, error) {
	return ec.MarkBehind(ctx, compare.Comparison(c), wanted)
}

// Merge is afr.Merge.
type Merge struct {
	Comparison
	Slots    []string
	Quorum   int
	Park     func(context.Context, wire.StaleName) error
	Blame    func(context.Context, wire.Blame) error
	Starting uuid.UUID
}

// ParkStale is that of afr.Merge.
func (m Merge) ParkStale(ctx context.Context, dirs []uuid.UUID) (bool, int, error) {
	merge := afr.Merge{Comparison: compare.Comparison(m.Comparison), Slots: m.Slots, Park: m.Park, Blame: m.Blame, Starting: m.Starting}
	return merge.ParkStale(ctx, dirs)
}

// Twins is afr.Duplicates.
type Twins struct {
	Comparison
	Parking Parking
	Slot    string
	Blame   func(context.Context, wire.Blame) error
}

// Drop is that of afr.Duplicates.
func (t Twins) Drop(ctx context.Context) (int, error) {
	return afr.Duplicates{Comparison: compare.Comparison(t.Comparison), Anonymous: t.Parking.Dir, Slot: t.Slot, Blame: t.Blame}.Drop(ctx)
}

// Renames is ecdir.Renames.
type Renames struct {
	Comparison
	Silent int
	Move   func(context.Context, wire.NameMove) error
}

// Follow is that of ecdir.Renames.
func (r Renames) Follow(ctx context.Context, entries []wire.Entry) (int, error) {
	return ecdir.Renames{Comparison: compare.Comparison(r.Comparison), Silent: r.Silent, Move: r.Move}.Follow(ctx, entries)
}

// Parking is anoninode.Dir.
type Parking struct{ anoninode.Dir }

// ParkingOf is anoninode.DirOf.
func ParkingOf(brick string, volume uuid.UUID) Parking {
	return Parking{anoninode.DirOf(brick, volume)}
}

// Sight is splitdir.View.
func (p Parking) Sight(q wire.SightQuery) (wire.Sighting, error) { return splitdir.View(p.Dir, q) }

// ParkingWatch is anoninode.Watch.
type ParkingWatch struct{ watch *anoninode.Watch }

// WatchParkings is anoninode.NewWatch.
func WatchParkings(ctx context.Context, tasks *sync.WaitGroup, failed func(error)) (*ParkingWatch, error) {
	watch, err := anoninode.NewWatch(ctx, tasks, failed)
	if err != nil {
		return nil, err
	}
	return &ParkingWatch{watch}, nil
}

// Add is that of anoninode.Watch.
func (w *ParkingWatch) Add(p Parking) error { return w.watch.Add(p.Dir) }

// Reunion is splitdir.Repair.
type Reunion struct {
	Subvols  []state.Subvol
	Sight    func(context.Context, wire.SightQuery) (wire.Sighting, error)
	Connect  func(context.Context, state.Slot, int) (Locker, error)
	Unhide   func(context.Context, wire.Unhiding) error
	Ask      func(context.Context, wire.NameQuery) (wire.NameAnswer, error)
	Blame    func(context.Context, wire.Blame) error
	Majority func(int) int
	Pause    time.Duration
	Found    func()
}

// Mend is Run of splitdir.Repair.
func (r Reunion) Mend(ctx context.Context, dir uuid.UUID, names []wire.Name) (*wire.Name, bool, error) {
	repair := splitdir.Repair{Subvols: r.Subvols, View: r.Sight, Connect: r.Connect, MergeCopies: r.Unhide, Ask: r.Ask, Blame: r.Blame}
	repair.Pause, repair.Found = r.Pause, r.Found
	return repair.Run(ctx, dir, names)
}
