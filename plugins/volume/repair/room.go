package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// plannedCopies lists named directories that are each to be healed into a data brick of a view.
type plannedCopies struct {
	subvolView
	dirs []draft.Directory
}

// load is what heals will put on one file system.
type load struct {
	bytes uint64
	// capacity is the room in which the other bricks keep those bytes.
	capacity uint64
	// uncounted is set if bytes includes whatever else is on their file systems.
	uncounted bool
}

// load is that of one more data brick. The view must have Usage and Held.
func (s subvolView) load() (l load) {
	var counted, uncounted uint64
	for _, slot := range s.Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		report := s.Report(slot)
		if slot.Arbiter || report.Usage.Capacity == 0 {
			continue
		}
		if b.Explicit && report.Held == 0 {
			uncounted = max(uncounted, report.Usage.Used)
		} else {
			counted = max(counted, min(cmp.Or(report.Held, report.Usage.Used), report.Usage.Used))
		}
		part := report.Usage.Capacity / uint64(1+b.Disk.Others)
		l.capacity = min(cmp.Or(l.capacity, part), part)
	}
	l.bytes, l.uncounted = max(counted, uncounted), uncounted > counted
	return l
}

// fits reports whether a file system can take the load. A blank one as large as
// the others' always can, though what they use includes their own overhead.
func (l load) fits(room wire.Usage) bool {
	return l.bytes <= room.Free || (room.Capacity >= l.capacity && room.Used <= room.Capacity/10)
}

// checkRoom refuses directories that a heal would fill before it is done.
func checkRoom(ctx context.Context, peers transaction.Peers, copies []plannedCopies, force bool) error {
	q := wire.Query{DevicesOnly: true, Directories: map[uuid.UUID][]string{}}
	var walks sync.WaitGroup
	for i, f := range copies {
		for _, dir := range f.dirs {
			if _, known := f.snap.Peer(dir.PeerID); known {
				q.Directories[dir.PeerID] = append(q.Directories[dir.PeerID], dir.Path)
			}
		}
		if len(f.dirs) > 0 {
			walks.Go(func() { copies[i].subvolView = look(ctx, peers, f.subvolView, wire.Query{Usage: true, Held: true}) })
		}
	}
	limited, cancel := context.WithTimeout(ctx, rebuild.AskTimeout)
	defer cancel()
	answers := transaction.Gather(limited, peers, slices.Collect(maps.Keys(q.Directories)), q)
	walks.Wait()
	return lackOfRoom(copies, answers, force)
}

// lackOfRoom passes a directory whose room is not known: its peer is silent, or
// of an earlier release.
func lackOfRoom(copies []plannedCopies, answers transaction.Answers, force bool) error {
	type disk struct {
		peer   uuid.UUID
		device string
	}
	loads := map[disk]load{}
	for _, f := range copies {
		for _, dir := range f.dirs {
			room, more := answers[dir.PeerID].OldBricks[dir.Path].Room, f.load()
			at := disk{dir.PeerID, room.Device}
			l := load{loads[at].bytes + more.bytes, loads[at].capacity + more.capacity, loads[at].uncounted || more.uncounted}
			loads[at] = l
			if room.Capacity == 0 || l.fits(room) || (l.uncounted && force) {
				continue
			}
			why := fmt.Sprintf("%s:%s is too small for a brick of %s: its file system has %s free, and would have to take %s; "+
				"mount a larger disk there, or name another directory",
				health.PeerName(f.snap, dir.PeerID), dir.Path, f.Name, size.Format(room.Free), size.Format(l.bytes))
			if l.uncounted {
				why += `. That figure is all that the other bricks' file systems hold, since their files are not counted yet: ` +
					`repeat the request in a minute, or set "force"`
			}
			return rebuild.Blocked(api.ReasonNoPlace, "%s", why)
		}
	}
	return nil
}
