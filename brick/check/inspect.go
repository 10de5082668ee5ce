package check

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/device"
	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// maxLooks bounds the looks of one inspection, and lookGap spaces them.
	maxLooks = 6
	lookGap  = 200 * time.Millisecond
)

// Inspect compares this peer's disks, mounts, loop devices and processes with
// the records. It changes nothing, and wakes no work.
//
// No look is one instant, and work goes on meanwhile. So a difference is a
// problem only if two looks in a row find it, and the second finds the brick's
// record unchanged and no work on it. Any other is in progress.
func (c *Checker) Inspect(ctx context.Context) (api.Check, error) {
	return searchDisks(ctx, c.searching, func() (api.Check, error) {
		var check api.Check
		var earlier []api.Problem
		for range maxLooks {
			s, err := c.look(ctx)
			if err != nil {
				return check, err
			}
			found := s.differences()
			check = confirm(earlier, found, s.busy)
			if len(check.InProgress) == 0 {
				break
			}
			earlier = found
			if !wake.After(ctx, lookGap) {
				return check, ctx.Err()
			}
		}
		return check, nil
	})
}

func confirm(earlier, found []api.Problem, busy map[uuid.UUID]bool) (check api.Check) {
	for _, p := range found {
		// The words of a failure may differ from one attempt to the next.
		same := func(e api.Problem) bool {
			return e.Code == p.Code && e.BrickID == p.BrickID && (p.BrickID != uuid.Nil || e.Message == p.Message)
		}
		if slices.ContainsFunc(earlier, same) && (!busy[p.BrickID] || p.Code == api.ProblemWorkFailing) {
			check.Problems = append(check.Problems, p)
		} else {
			check.InProgress = append(check.InProgress, p)
		}
	}
	return check
}

// observation is one look at this peer.
type observation struct {
	self uuid.UUID
	// snap is the records from before the look.
	snap    *store.Snapshot
	devices map[uuid.UUID]deviceObservation
	// bricks holds those with a record of either kind.
	bricks map[uuid.UUID]brickObservation
	// mounts counts the mounts at each directory below the peer's brick root,
	// by its name.
	mounts    map[string]int
	running   process.Listing
	healFault error
	// busy holds the bricks that were worked on, or whose records changed.
	busy map[uuid.UUID]bool
}

type deviceObservation struct {
	items map[uuid.UUID]storage.Item
	// loops holds the loop devices on each image.
	loops map[uuid.UUID][]string
	err   error
}

type brickObservation struct {
	status.Brick
	// rootErr is why the brick's directory is not in place, and descriptionErr
	// why its description is not current.
	rootErr, descriptionErr error
}

func (c *Checker) look(ctx context.Context) (s observation, err error) {
	s = observation{
		self: c.local.Self, devices: map[uuid.UUID]deviceObservation{}, bricks: map[uuid.UUID]brickObservation{}, busy: map[uuid.UUID]bool{},
	}
	if s.snap, err = c.local.Store.Sync(ctx); err != nil {
		return s, err
	}
	c.bricks.CatchUp()
	for _, id := range c.bricks.Busy() {
		s.busy[id] = true
	}
	for _, dev := range s.snap.DevicesOf(s.self) {
		if !dev.Preparing {
			s.devices[dev.ID] = c.lookAtDevice(ctx, dev)
		}
	}
	for _, b := range s.snap.BricksOf(s.self) {
		if status.RecordOf(s.snap, b.BrickRef).Live {
			s.bricks[b.ID] = lookAtBrick(s.snap, b, c.local.Table.Get(b.ID))
		}
	}
	for _, removal := range s.snap.RemovalsOf(s.self) {
		s.bricks[removal.Brick.ID] = brickObservation{Brick: c.local.Table.Get(removal.Brick.ID)}
	}
	peer, _ := s.snap.Peer(s.self)
	if s.mounts, err = device.MountsBelow(peer.BrickRoot); err != nil {
		return s, err
	}
	if s.running, err = c.runner.List(); err != nil {
		return s, err
	}
	s.healFault = c.selfHeal.Fault()

	for _, id := range c.bricks.Busy() {
		s.busy[id] = true
	}
	after, err := c.local.Store.Sync(ctx)
	if err != nil {
		return s, err
	}
	for _, id := range slices.Concat(recordedIn(s.snap, s.self), recordedIn(after, s.self)) {
		was, now := status.RecordOf(s.snap, c.local.Ref(id)), status.RecordOf(after, c.local.Ref(id))
		if was.Live != now.Live || was.Wanted != now.Wanted || !reflect.DeepEqual(was.Brick, now.Brick) {
			s.busy[id] = true
		}
	}
	return s, nil
}

func recordedIn(snap *store.Snapshot, peer uuid.UUID) []uuid.UUID {
	var ids []uuid.UUID
	for _, b := range snap.BricksOf(peer) {
		ids = append(ids, b.ID)
	}
	for _, removal := range snap.RemovalsOf(peer) {
		ids = append(ids, removal.Brick.ID)
	}
	return ids
}

func (c *Checker) lookAtDevice(ctx context.Context, dev state.Device) deviceObservation {
	p, err := c.devices.Provisioner(dev)
	if err != nil {
		return deviceObservation{err: err}
	}
	items, err := p.List(ctx, dev)
	s := deviceObservation{items: map[uuid.UUID]storage.Item{}, err: err}
	for _, item := range items {
		s.items[item.BrickID] = item
	}
	if images, ok := p.(*loop.Provisioner); ok && err == nil {
		s.loops, s.err = images.Attachments(dev)
	}
	return s
}

func lookAtBrick(snap *store.Snapshot, b state.Brick, known status.Brick) brickObservation {
	s := brickObservation{Brick: known}
	if !b.Provisioned {
		return s
	}
	s.rootErr = brickroot.Verify(b.Path, b.VolumeID)
	if s.rootErr != nil {
		return s
	}
	if want, ok := description.Of(snap, b); ok {
		s.descriptionErr = description.Check(b, want)
	}
	return s
}
