package brick

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// probe adds the answers to q.Probe to a report.
func (m *Manager) probe(ctx context.Context, snap *store.Snapshot, q wire.Query, report *wire.Report) {
	for id, answer := range report.Bricks {
		b, _ := snap.Brick(m.local.Ref(id))
		_, subvol, _ := status.PlaceOf(snap, b)
		if subvol.Name != q.Probe.Subvol || !slices.ContainsFunc(subvol.Joined(), func(s state.Slot) bool { return s.ID == id }) {
			continue
		}
		found, err := m.examine(ctx, b, subvol, q.Probe)
		// Neither's failure holds up the other.
		if q.Probe.Relist != uuid.Nil && m.local.Table.Get(id).Online() && slices.ContainsFunc(subvol.At(state.StageHealed), func(s state.Slot) bool { return s.ID == id }) {
			var failure error
			found.Relisted, failure = m.Scrubber.Relist(id, q.Probe.Relist)
			err = cmp.Or(failure, err)
		}
		if found.Done = err == nil; err != nil {
			found.Error = err.Error()
		}
		answer.Findings = found
		report.Bricks[id] = answer
	}
}

func (m *Manager) examine(ctx context.Context, b state.Brick, subvol state.Subvol, probe wire.Probe) (found wire.Findings, err error) {
	s := m.local.Table.Get(b.ID)
	if !s.Mounted {
		return found, errors.New("its storage is not mounted")
	}
	if err := brickroot.Verify(b.Path, b.VolumeID); err != nil {
		return found, err
	}
	if probe.Clients && s.Process != nil {
		if time.Since(s.Process.Started()) < status.ReconnectTime {
			return found, errors.New("it has only just started, and its clients may not be back yet")
		}
		connections, err := m.runner.Connections(ctx, s.Process)
		if err != nil {
			return found, err
		}
		found.Outdated = m.identify(ctx, s.Process, subvol, outdated(subvol, connections))
	}
	if probe.Processes && s.Process != nil {
		connections, err := m.runner.Connections(ctx, s.Process)
		if err != nil {
			return found, err
		}
		for _, c := range connections {
			found.Processes = append(found.Processes, c.Process)
		}
	}
	if probe.Versions {
		if found.Versions, err = heal.Versions(ctx, b.Path, subvol.DataBricks(), probe.Files); err != nil {
			return found, err
		}
	}
	isThis := func(slot state.Slot) bool { return slot.ID == b.ID }
	if probe.Flush && slices.ContainsFunc(subvol.At(state.Filling), isThis) {
		if err := heal.Flush(b.Path); err != nil {
			return found, fmt.Errorf("flush the brick: %w", err)
		}
	}
	if probe.Recheck != uuid.Nil && slices.ContainsFunc(subvol.Recheckers(), isThis) {
		if found.Rechecked, err = m.Scrubber.Recheck(b.ID, probe.Recheck); err != nil {
			return found, err
		}
	}
	if subvol.Rebuild.Active() && probe.Mark == subvol.Rebuild.ID {
		handover := heal.Handover{Path: b.Path, Kind: subvol.Kind}
		for _, slot := range subvol.At(state.Waiting) {
			handover.Slots = append(handover.Slots, slot.Name)
		}
		for _, former := range subvol.Rebuild.Former {
			handover.Replaced = append(handover.Replaced, former.ID)
		}
		found.Marked, err = handover.Mark()
	}
	return found, err
}

// outdated lists the connections of the processes that have none from the rebuild's
// volfile. An idle mount keeps those of its earlier graph as well, and changes
// over before its next operation.
func outdated(subvol state.Subvol, connections []rpc.Connection) []rpc.Connection {
	informed := map[string]bool{}
	for _, c := range connections {
		if current, _ := volfile.ReadConnection(subvol, c.Translator); current {
			informed[c.Process] = true
		}
	}
	return slices.DeleteFunc(connections, func(c rpc.Connection) bool { return informed[c.Process] })
}

// identify lists the processes that have some of a brick's connections.
func (m *Manager) identify(ctx context.Context, b *process.Brick, subvol state.Subvol, connections []rpc.Connection) []wire.Client {
	var processes []string
	for _, c := range connections {
		processes = append(processes, c.Process)
	}
	programs := m.runner.Programs(ctx, b, processes)
	var clients []wire.Client
	for _, c := range connections {
		client := wire.Client{Host: c.Host, PID: c.PID}
		_, client.Healer = volfile.ReadConnection(subvol, c.Translator)
		if name, ok := strings.CutPrefix(programs[c.Process], "gfapi."); ok {
			client.Program = name
		}
		if !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	return clients
}

// verifyAfterRestore holds restored records against what a brick has seen. A brick that
// was replaced after the backup lacks later writes, and nothing blames it.
func (m *Manager) verifyAfterRestore(ctx context.Context, snap *store.Snapshot, b state.Brick) error {
	// The disk is read first: a plan that hung on it would hold up every
	// commit of this peer.
	t, err := readReplaced(snap, b)
	if err == nil {
		_, err = m.local.Store.Update(ctx, func(c *store.Change) error {
			t.record(c, b.BrickRef)
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("compare the brick with the recovered records: %w", err)
	}
	return nil
}

// replacedBricks says of each brick of a subvolume whether one of them saw it replaced.
type replacedBricks map[uuid.UUID]bool

func readReplaced(snap *store.Snapshot, witness state.Brick) (replacedBricks, error) {
	t := replacedBricks{}
	_, subvol, _ := status.PlaceOf(snap, witness)
	for _, slot := range subvol.Slots {
		replaced, err := heal.Replaced(witness.Path, slot.ID)
		if err != nil {
			return nil, err
		}
		t[slot.ID] = replaced
	}
	return t, nil
}

// record writes nothing if the subvolume has gained a brick that t does not
// cover. The witness then still needs to be verified.
func (t replacedBricks) record(c *store.Change, witness state.BrickRef) {
	b, _ := c.Brick(witness)
	v, subvol, ok := status.PlaceOf(c.Snapshot, b)
	if !ok || slices.ContainsFunc(subvol.Slots, func(slot state.Slot) bool {
		_, covered := t[slot.ID]
		return !covered
	}) {
		return
	}
	for _, slot := range subvol.Slots {
		if t[slot.ID] && !slot.Stale {
			v = v.WithSlot(slot.Name, func(s *state.Slot) { s.Stale = true })
			c.Put(v)
		}
	}
	b.Testified = c.Pool().Generation
	c.Put(b)
}

// verifyTimeout is how long after its start a daemon waits for the word of
// every online brick of a subvolume. One whose disk has failed gives none.
const verifyTimeout = 20 * time.Second

// mayStart says why a brick of a recovered pool may not start yet, or returns nil.
func (m *Manager) mayStart(snap *store.Snapshot, b state.Brick) error {
	v, subvol, _ := status.PlaceOf(snap, b)
	generation := snap.Pool().Generation
	if v.Generation == generation {
		return nil
	}
	var heard, silent, awaited bool
	for _, slot := range subvol.Joined() {
		other, _ := snap.Brick(slot.BrickRef)
		switch {
		case slot.ID == b.ID || slot.Stale || snap.Orphaned(other):
		case other.Testified == generation:
			heard = true
		default:
			silent, awaited = true, awaited || m.local.Online(slot.PeerID)
		}
	}
	if (silent && !heard) || (awaited && time.Since(m.began) < verifyTimeout) {
		return errors.New("the pool was recovered, and the other bricks of the subvolume have yet to confirm that this one was not replaced; bring their peers back, or remove those with force")
	}
	return nil
}
