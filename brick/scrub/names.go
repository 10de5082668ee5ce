package scrub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// namesRetry is the pause before a brick that was not ready is asked again.
const namesRetry = 3 * time.Second

// Names compares the names on the bricks of a subvolume, and answers the peers that do.
type Names struct {
	env
	disks *disk.Reader
	// due has the bricks whose files are to be compared with the others'.
	due *status.Controller
	// listings has the disperse bricks that are to do that for their subvolumes.
	listings *status.Controller

	mu sync.Mutex
	// compared has the bricks whose last run in listings failed.
	compared map[uuid.UUID]comparison
}

func newNames(e env, disks *disk.Reader) *Names {
	n := &Names{env: e, disks: disks, compared: map[uuid.UUID]comparison{}}
	n.due = e.local.NewController("names", n.compareNames)
	n.listings = e.local.NewController("dispersed-names", n.compareListings)
	return n
}

// compareNames has a replica blame each of the others, once for each boot of
// its peer, for the files that it lacks. GlusterFS does not sync a create, so a
// power cut can take a file from one brick with no mark on the rest. For a
// disperse brick, see checkEntries.
func (n *Names) compareNames(ctx context.Context, id uuid.UUID) (retry time.Duration) {
	b, v, subvol, ok := n.local.Find(id)
	if !ok || !status.Serves(v) || !subvol.Redundant() {
		return 0
	}
	wanted := func() bool { return ctx.Err() == nil && n.local.Table.Get(id).Online() }
	if !wanted() {
		return namesRetry
	}
	if subvol.Kind == state.Disperse {
		return n.checkEntries(ctx, b, subvol)
	}
	log := n.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	// A peer that is away is compared on its return, and a new brick by its rebuild.
	for _, other := range subvol.At(state.StageHealed) {
		if other.ID == id || other.PeerID == n.local.Self || n.local.Away(other) {
			continue
		}
		found, err := n.compareWith(ctx, b, other, wanted)
		if found > 0 {
			log.WithFields(logrus.Fields{"files": found, "slot": other.Name}).
				Warn("another brick lacks files with no mark, as after a power cut; they are healed")
			n.heals.HealNow(id)
		}
		switch {
		case err == nil:
		case errors.Is(err, errNotYet) || !wanted():
			retry = namesRetry
		default:
			log.WithError(err).Warnf("cannot compare the brick's files with those of %s; trying again in %s", other.Name, walkRetry)
			return walkRetry
		}
	}
	return retry
}

var errNotYet = errors.New("the other brick cannot be compared yet")

func (n *Names) compareWith(ctx context.Context, b state.Brick, other state.Slot, wanted func() bool) (found int, _ error) {
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report, err := n.peers.Ask(asking, other.PeerID, wire.Query{VolumeID: b.VolumeID})
	if err != nil {
		return 0, errNotYet
	}
	// A note that is lost costs only another comparison.
	note, boot := ondisk.ComparedPath(b.Path, other.Name), report.Boot.String()
	if last, _ := os.ReadFile(note); string(last) == boot {
		return 0, nil
	}
	// While it has a backlog this brick may be the one behind, with files that were deleted.
	if theirs := report.Bricks[other.ID]; !theirs.Online || theirs.HealBacklog > 0 {
		return 0, errNotYet
	}
	lacks := func(ids []uuid.UUID) ([]uuid.UUID, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return compare.Missing(ctx, n.peers, other, ids)
	}
	if found, err = afr.BlameMissing(b.Path, other.Name, wanted, lacks); err != nil {
		return found, err
	}
	return found, os.WriteFile(note, []byte(boot), 0o600)
}

// Read answers from a brick's directories.
func (n *Names) Read(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	pathOf := n.local.ServingPath
	if q.Stopped {
		pathOf = n.mountedFragments
	}
	path, err := pathOf(q.Brick.ID)
	if err != nil {
		return wire.NameAnswer{}, err
	}
	if q.Healing {
		b, _ := n.local.Store.Snapshot().Brick(n.local.Ref(q.Brick.ID))
		query := healindex.Query{Path: path, Kind: state.Disperse, Now: time.Now()}
		if s := n.local.Table.Get(b.ID); s.Online() {
			query.Started = s.Process.Started()
		}
		// The heal itself may be what keeps the disk from answering.
		found, err := n.disks.Read(ctx, b, query, false)
		return wire.NameAnswer{Healing: err != nil || found.Backlog.Directories}, nil
	}
	answer, err := compare.ReadNames(ctx, path, q)
	if answer.Uncounted {
		// The brick that asks is about to return. The marks must be sighted before a heal touches them.
		_, _ = healindex.Read(ctx, healindex.Query{Path: path, Kind: state.Disperse, Now: time.Now(), History: n.disks.FirstSeen()})
	}
	return answer, err
}

// Identify returns the query's files, with what the brick's directory adds.
func (n *Names) Identify(ctx context.Context, q wire.FileQuery) ([]wire.File, error) {
	b, ok := n.local.Store.Snapshot().Brick(n.local.Ref(q.Brick.ID))
	if !ok {
		return nil, fmt.Errorf("this peer has no brick %s", q.Brick.ID)
	}
	files := make([]wire.File, len(q.Files))
	for i, f := range q.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		files[i] = ondisk.Identify(b.Path, f)
		if q.Marks && files[i].GFID != uuid.Nil {
			var err error
			if files[i].Marks, err = healindex.MarksOf(b.Path, files[i].GFID); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}
