package space

import (
	"math"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
)

// A full brick still needs room: for its heal index, for the marker that precedes the
// removal of a sharded file, and for the daemon's notes. storage.reserve is meant for
// that, but counts no inodes and is checked only every 5 s. So each running brick has a
// ballast, which is freed a part at a time. See docs/design/storage.md.

const (
	// IndexBytes is the least with which XFS is sure to make an index entry.
	IndexBytes = 384 << 10
	// minSpareBytes and maxSpareBytes bound the room that is made on a full brick.
	minSpareBytes, maxSpareBytes = 512 << 10, 16 << 20
	// nearBytes is how far above its reserve a brick has its preallocation freed.
	nearBytes = 16 << 20

	// fewInodes counts as none, since XFS makes them 64 at a time.
	fewInodes = 64
	// spareInodes is the number that is made free, out of ballastInodes.
	spareInodes, ballastInodes = 128, 512
	// lastInodes are for GlusterFS alone: the brick refuses clients before they are freed.
	lastInodes = 256

	idlePause, minPause, maxBusyPause = 500 * time.Millisecond, 2 * time.Millisecond, 100 * time.Millisecond
)

// space is a brick's room at one moment.
type space struct {
	storage.Room
	ballast storage.Amount
	// kernel is the part of Free that no file can have.
	kernel uint64
	// reserve is the Free at which the brick refuses clients' writes.
	reserve uint64
	// own is set if nothing else lives on the brick's file system.
	own bool
}

func minus(a, b uint64) uint64 { return a - min(a, b) }

func (s space) usable() uint64 { return minus(s.Free, s.kernel) }
func (s space) full() bool     { return s.Free <= s.reserve }

// nearsReserve reports whether XFS must give up its preallocation at so much Free. At
// the reserve it is too late: XFS cuts a write short before it frees any by itself.
func (s space) nearsReserve(free uint64) bool { return free <= s.reserve+nearBytes }

// spareBytes is less than the reserve, so that the brick goes on refusing clients.
func (s space) spareBytes() uint64 {
	return min(max(minus(s.reserve, s.kernel)/4*3, minSpareBytes), maxSpareBytes)
}

func (s space) shortOfBytes() bool  { return s.usable() < s.spareBytes()/3*2 }
func (s space) shortOfInodes() bool { return s.Inodes > 0 && s.FreeInodes < fewInodes }

// nearlyOut reports whether writes may be failing at so much Free. XFS gets a little
// back as soon as it has written what it had cached.
func (s space) nearlyOut(free uint64) bool { return minus(free, s.kernel) <= 2*s.spareBytes() }

// exhausted reports whether the brick may be failing to index files.
func (s space) exhausted() bool { return s.usable() < IndexBytes || s.shortOfInodes() }

// byteTarget is the ballast that the brick should have. Only a lack of bytes makes a
// brick refuse clients, so one that is down to its last inodes gives up all its bytes.
func (s space) byteTarget() uint64 {
	if s.own && s.Inodes > 0 && s.FreeInodes+s.ballast.Inodes < lastInodes {
		return math.MaxUint64
	}
	return 2 * s.spareBytes()
}

// nextBallast takes ballast from room that clients could have, and frees some for a
// brick that is short, if mayFree.
func (s space) nextBallast(mayFree bool) storage.Amount {
	const block = 4 << 10
	next := s.ballast
	switch target := s.byteTarget(); {
	case s.shortOfBytes():
		if mayFree {
			next.Bytes = minus(next.Bytes, s.spareBytes()-s.usable()) / block * block
		}
	case next.Bytes >= target:
		next.Bytes = min(next.Bytes, storage.Units(target, block)*block)
	default:
		next.Bytes += storage.Units(min(target-next.Bytes, minus(s.Free, s.reserve), minus(s.usable(), s.spareBytes())), block) * block
	}
	switch {
	case s.shortOfInodes():
		if mayFree {
			next.Inodes = minus(next.Inodes, spareInodes-s.FreeInodes)
		}
	// Inodes go slowly, so most bricks never need to hold any.
	case s.FreeInodes < s.Inodes/2 && s.Free > s.reserve+minSpareBytes:
		next.Inodes += min(minus(ballastInodes, next.Inodes), minus(s.FreeInodes, spareInodes))
	}
	return next
}

// busyPause spaces the looks at a brick that has lately filled by up to rate bytes a
// second, so that one comes as it reaches its reserve.
func (s space) busyPause(rate float64) time.Duration {
	seconds := float64(minus(s.Free, s.reserve)) / max(4*rate, 1)
	return max(time.Duration(min(seconds, maxBusyPause.Seconds())*float64(time.Second)), minPause)
}

// rationing spaces the releases of ballast while clients can take what is freed. They
// are refused for a second before the first, and twice as long before each other.
type rationing struct {
	// since is when the brick fell short, or zero.
	since    time.Time
	releases int
}

func (r rationing) next(s space, now time.Time) (_ rationing, due bool) {
	switch {
	case !s.shortOfBytes() && !s.shortOfInodes():
		r.since = time.Time{}
		if !s.full() && (s.Inodes == 0 || s.FreeInodes > ballastInodes) && s.ballast.Bytes >= s.byteTarget() {
			r.releases = 0
		}
	case r.since.IsZero():
		r.since = now
	case now.Sub(r.since) >= retry.Backoff{First: time.Second, Max: 32 * time.Second}.After(r.releases+1):
		return rationing{since: now, releases: r.releases + 1}, true
	}
	return r, false
}
