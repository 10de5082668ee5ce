package repair

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// worklist knows which volumes call for a look. None of it must survive: a new
// leader finds the work again, and at worst waits longer.
type worklist struct {
	mu sync.Mutex
	// flagged holds the volumes whose records call for a look.
	flagged map[string]bool
	faulty  []state.BrickRef
	// items holds the volumes that are looked at again and again.
	items map[string]*workItem
}

// workItem is the attention that one volume gets.
type workItem struct {
	busy bool
	// dirty is set if the volume's records changed while it was busy.
	dirty bool
	// emptySince belongs to the look that is under way. It is keyed by subvolume.
	emptySince map[string]time.Time
}

func newWorklist() *worklist {
	return &worklist{flagged: map[string]bool{}, items: map[string]*workItem{}}
}

// handleEvents reports whether the changed records bring new work, and returns
// the volumes on the list whose pause they end.
func (l *worklist) handleEvents(snap *store.Snapshot, events []store.Event) (wake []string, news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		for _, name := range concerned(snap, event) {
			v, _ := snap.Volume(name)
			if !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool { return needsAttention(snap, sv) }) {
				delete(l.flagged, name)
				continue
			}
			l.flagged[name], news = true, true
			switch item := l.items[name]; {
			case item == nil:
			case item.busy:
				item.dirty = true
			default:
				wake = append(wake, name)
			}
		}
	}
	return wake, news
}

// concerned names the volumes whose repair a changed record bears on.
func concerned(snap *store.Snapshot, event store.Event) []string {
	switch record := event.Record().(type) {
	case state.Volume:
		return []string{record.Name}
	case state.Brick:
		if old, ok := event.Old.(state.Brick); ok && old.Provisioned != record.Provisioned {
			return []string{record.VolumeName}
		}
	case state.Peer:
		if old, _ := event.Old.(state.Peer); event.New == nil || old.Draining != record.Draining {
			return volumesOn(snap, record.ID)
		}
	case state.Device:
		if old, _ := event.Old.(state.Device); event.New == nil || old.Draining != record.Draining {
			return volumesOn(snap, record.PeerID)
		}
	case state.Job:
		// Its progress follows from changes of the volumes, and is no news.
		if _, changed := event.PauseChanged(); changed {
			return volumesOf(snap, record)
		}
	}
	return nil
}

func volumesOf(snap *store.Snapshot, job state.Job) []string {
	switch job.Kind {
	case state.JobRebuild:
		return []string{job.Target}
	case state.JobDrain:
		devices := snap.Devices()
		if i := slices.IndexFunc(devices, func(d state.Device) bool { return d.ID == job.Subject }); i >= 0 {
			return volumesOn(snap, devices[i].PeerID)
		}
		return volumesOn(snap, job.Subject)
	default:
		return nil
	}
}

func volumesOn(snap *store.Snapshot, peer uuid.UUID) (names []string) {
	for _, b := range snap.BricksOf(peer) {
		names = append(names, b.VolumeName)
	}
	return names
}

func (l *worklist) setFaulty(bricks []state.BrickRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faulty = bricks
}

// refresh brings the list up to date, and returns the volumes that are new on it.
// It is empty on a peer that does not lead: what another leader does meanwhile is
// not seen from here.
func (l *worklist) refresh(snap *store.Snapshot, policy repairPolicy, leading bool) (added []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var wanted map[string]bool
	if leading {
		wanted = l.wanted(snap, policy)
	}
	maps.DeleteFunc(l.items, func(name string, item *workItem) bool { return !item.busy && !wanted[name] })
	for name := range wanted {
		if l.items[name] == nil {
			l.items[name] = &workItem{emptySince: map[string]time.Time{}}
			added = append(added, name)
		}
	}
	return added
}

func (l *worklist) wanted(snap *store.Snapshot, policy repairPolicy) map[string]bool {
	wanted := maps.Clone(l.flagged)
	for _, ref := range l.faulty {
		if b, ok := snap.Brick(ref); ok {
			wanted[b.VolumeName] = true
		}
	}
	for peer, span := range policy.away {
		past := func(grace time.Duration) bool { return grace > 0 && span >= grace }
		if !past(policy.graces.Deferred) && !past(policy.graces.Lost) {
			continue
		}
		for _, b := range snap.BricksOf(peer) {
			if v, _ := snap.Volume(b.VolumeName); past(policy.graces.Lost) || !b.Provisioned || v.State == state.Created {
				wanted[b.VolumeName] = true
			}
		}
	}
	return wanted
}

// start begins a look at a volume, and counts those on the list. The item is nil
// if the volume has left it.
func (l *worklist) start(name string) (item *workItem, volumes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	item = l.items[name]
	if item != nil {
		item.busy = true
	}
	return item, len(l.items)
}

// finish ends a look, and returns the pause before the next. One that may have missed a
// change is soon followed by another, but not at once: the change may have been its own.
func (l *worklist) finish(item *workItem, pause time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if item.dirty {
		pause = min(pause, heldPause)
	}
	item.busy, item.dirty = false, false
	return pause
}
