package events

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// between derives the events of changes, in a pool that also has other records.
func between(others []any, changes ...store.Event) []api.Event {
	before, now := slices.Clone(others), slices.Clone(others)
	for _, c := range changes {
		if c.Old != nil {
			before = append(before, c.Old)
		}
		if c.New != nil {
			now = append(now, c.New)
		}
	}
	return derive(store.NewSnapshot(before...), store.NewSnapshot(now...), changes)
}

func namesOf(events []api.Event) (names []string) {
	for _, e := range events {
		names = append(names, e.Name)
	}
	return names
}

func with[T any](record T, change func(*T)) T {
	change(&record)
	return record
}

func TestChangesOfTheRecordsBecomeEvents(t *testing.T) {
	peer := state.Peer{ID: uuid.New(), Admission: uuid.New(), Presence: state.Presence{Name: "c"}}
	joining := with(peer, func(p *state.Peer) { p.Joining = true })
	made := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, VolumeName: "v", Provisioned: true}
	unmade := with(made, func(b *state.Brick) { b.ID, b.Provisioned = uuid.New(), false })
	on := func(b state.Brick) state.Subvol {
		return state.Subvol{Name: "s", Slots: []state.Slot{{Name: "v-client-0", BrickRef: b.BrickRef}}}
	}
	v := state.Volume{ID: uuid.New(), Name: "v", State: state.Created, Subvols: []state.Subvol{on(made)}}
	pending := with(v, func(v *state.Volume) { v.Pending = true })
	rebuilding := v.With(with(on(unmade), func(s *state.Subvol) {
		s.Rebuild = state.Rebuild{ID: uuid.New(), Former: []state.Former{{BrickRef: made.BrickRef}}}
	}))
	blocked := v.With(with(on(made), func(s *state.Subvol) { s.Blocked.Code = "NoRoom" }))
	voter := state.Seat{PeerID: peer.ID, MemberID: 7}
	learner := with(voter, func(s *state.Seat) { s.Learner = true })
	lease := state.Lease{PeerID: peer.ID, Run: uuid.New()}

	for name, c := range map[string]struct {
		old, now any
		want     []string
	}{
		"a pending create": {nil, pending, nil},
		"an undone create": {pending, nil, nil},
		"a create":         {pending, v, []string{"volume.created"}},
		"a deferral":       {pending, v.With(on(unmade)), []string{"volume.created", "brick.deferred"}},
		"an edit":          {v, with(v, func(v *state.Volume) { v.Metadata = data{"k": "v"} }), nil},
		"a restart": {
			v, with(v, func(v *state.Volume) { v.State, v.StateChanges = state.Started, 3 }), []string{
				"volume.started", "volume.stopped", "volume.started",
			},
		},
		"growth": {v, with(v, func(v *state.Volume) { v.Capacity++ }), []string{"volume.expanded"}},
		"a subvolume": {
			v, with(v, func(v *state.Volume) {
				v.Subvols = []state.Subvol{on(made), {Name: "s-1", Slots: on(unmade).Slots}}
			}), []string{"volume.expanded", "brick.deferred"},
		},
		"a delete":        {v, nil, []string{"volume.deleted"}},
		"a reused name":   {v, with(v, func(v *state.Volume) { v.ID = uuid.New() }), []string{"volume.deleted", "volume.created"}},
		"provisioning":    {unmade, with(unmade, func(b *state.Brick) { b.Provisioned = true }), []string{"brick.provisioned"}},
		"a dropped brick": {made, nil, nil},
		"a replacement":   {v, rebuilding, []string{"brick.replaced", "repair.started"}},
		"its end":         {rebuilding, v.With(on(unmade)), []string{"repair.finished"}},
		"its taking back": {rebuilding, v, []string{"repair.blocked"}},
		"a hindrance":     {v, blocked, []string{"repair.blocked"}},
		"an invitation":   {nil, joining, nil},
		"a join":          {joining, peer, []string{"peer.added"}},
		"a removal":       {peer, nil, []string{"peer.removed"}},
		"a learner":       {nil, learner, nil},
		"a promotion":     {learner, voter, []string{"voter.added"}},
		"a lost seat":     {voter, nil, []string{"voter.removed"}},
		"a lease":         {nil, lease, []string{"peer.connected.store"}},
		"its expiry":      {lease, nil, []string{"peer.disconnected.store"}},
		"a webhook":       {nil, state.Webhook{URL: "u"}, nil},
	} {
		assert.Equal(t, c.want, namesOf(between([]any{peer, made, unmade}, store.Event{Old: c.old, New: c.now})), name)
	}
}

func TestAnEventHasOneIDHoweverTheChangesWereBatched(t *testing.T) {
	created := state.Volume{ID: uuid.New(), Name: "v", State: state.Created}
	started := with(created, func(v *state.Volume) { v.State, v.StateChanges = state.Started, 1 })
	stopped := with(created, func(v *state.Volume) { v.State, v.StateChanges = state.Stopped, 2 })
	singly := slices.Concat(between(nil, store.Event{New: created}), between(nil, store.Event{Old: created, New: started}),
		between(nil, store.Event{Old: started, New: stopped}))
	require.Len(t, singly, 3)
	require.Equal(t, singly, between(nil, store.Event{New: stopped}))
	require.Equal(t, data{"volume.name": "v", "volume.id": created.ID.String(), "message": "volume v was created"}, singly[0].Data)
}
