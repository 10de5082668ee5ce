package check

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// reporter takes one difference, about a brick or about uuid.Nil.
type reporter func(code api.ProblemCode, brick uuid.UUID, format string, args ...any)

// differences lists where an observation is not as its records say.
func (s observation) differences() []api.Problem {
	var found []api.Problem
	report := func(code api.ProblemCode, brick uuid.UUID, format string, args ...any) {
		found = append(found, api.Problem{Code: code, PeerID: s.self, BrickID: brick, Message: fmt.Sprintf(format, args...)})
	}
	for id, seen := range s.devices {
		dev, _ := s.snap.Device(s.self, id)
		s.compareDevice(dev, seen, report)
	}
	for id, seen := range s.bricks {
		s.compareBrick(s.record(id), seen, report)
	}
	s.compareMounts(report)
	s.compareProcesses(report)
	slices.SortFunc(found, func(a, b api.Problem) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	return found
}

func (s observation) record(id uuid.UUID) status.Record {
	return status.RecordOf(s.snap, state.BrickRef{ID: id, PeerID: s.self})
}

func (s observation) compareDevice(dev state.Device, seen deviceObservation, report reporter) {
	if seen.err != nil {
		report(api.ProblemDevice, uuid.Nil, "%v", seen.err)
		return
	}
	for id, item := range seen.items {
		if s.record(id).DeviceID != dev.ID {
			report(api.ProblemUnexplained, id, "no record explains brick %s, which takes %s of %s; see 'glustercli cluster unexplained list'",
				id, size.Format(item.Size), dev.Path)
		}
		if loops := seen.loops[id]; len(loops) > min(s.mounts[id.String()], 1) {
			report(api.ProblemStrayLoop, id,
				"the image of brick %s is attached as %s, and not just for its own mount; end the other use, and detach it with losetup -d",
				id, strings.Join(loops, " and "))
		}
	}
}

// compareBrick reports only the first thing that is missing under a brick,
// since the rest follows from it.
func (s observation) compareBrick(r status.Record, seen brickObservation, report reporter) {
	name := fmt.Sprintf("brick %s of volume %s", r.ID, cmp.Or(r.VolumeName, "unknown"))
	dev, searched := s.devices[r.DeviceID]
	searched = searched && dev.err == nil
	item := dev.items[r.ID]
	switch {
	case r.Dropped && seen.Fault != nil:
		report(api.ProblemWorkFailing, r.ID, "%s cannot be removed: %v", name, seen.Fault)
	case r.Dropped:
		report(api.ProblemRecords, r.ID, "%s is not removed yet", name)
	case !r.Provisioned && seen.Fault != nil:
		report(api.ProblemWorkFailing, r.ID, "%s cannot be made: %v", name, seen.Fault)
	case !r.Provisioned:
		report(api.ProblemStorageMissing, r.ID, "%s is not made yet", name)
	case searched && !item.Ready:
		report(api.ProblemStorageMissing, r.ID, "%s has lost its storage on %s; put it back or replace the brick", name, r.RootDevice)
	case seen.rootErr != nil:
		report(api.ProblemNotMounted, r.ID, "%s is not in place: %v", name, cmp.Or(seen.Fault, seen.rootErr))
	case seen.Fault != nil:
		report(api.ProblemWorkFailing, r.ID, "%s is not in its recorded state: %v", name, seen.Fault)
	case r.Wanted && len(s.running.Bricks[r.ID]) == 0:
		report(api.ProblemProcessMissing, r.ID, "%s has no process", name)
	case searched && item.Size != r.Claim:
		report(api.ProblemClaims, r.ID, "%s takes %d bytes of %s, but its claim is %d", name, item.Size, r.RootDevice, r.Claim)
	case seen.descriptionErr != nil:
		report(api.ProblemDescription, r.ID, "%s could not be adopted as it is: %v; its peer rewrites that within minutes if it can",
			name, seen.descriptionErr)
	}
}

func (s observation) compareMounts(report reporter) {
	peer, _ := s.snap.Peer(s.self)
	for name, count := range s.mounts {
		// What is not named for a brick gets uuid.Nil, which has no owner.
		id, _ := uuid.Parse(name)
		_, owned := s.bricks[id]
		for _, device := range s.devices {
			_, stored := device.items[id]
			owned = owned || stored
		}
		switch point := filepath.Join(peer.BrickRoot, name); {
		case !owned:
			report(api.ProblemStrayMount, id, "the mount at %s belongs to no brick; unmount it", point)
		case count > 1:
			report(api.ProblemStrayMount, id, "%s has %d mounts, one over the other; unmount all but the first", point, count)
		}
	}
}

func (s observation) compareProcesses(report reporter) {
	for id, pids := range s.running.Bricks {
		for _, pid := range pids {
			if known := s.bricks[id].Process; known == nil || known.PID() != pid || !s.record(id).Wanted {
				report(api.ProblemStrayProcess, id, "process %d serves brick %s, and should not; end it", pid, id)
			}
		}
	}
	if len(s.running.SelfHeals) > 1 {
		report(api.ProblemStrayProcess, uuid.Nil, "the processes %v are all self-heal daemons; end them, and one is started again",
			s.running.SelfHeals)
	}
	if s.healFault != nil {
		report(api.ProblemProcessMissing, uuid.Nil, "self-heal is at fault: %v", s.healFault)
	}
}
