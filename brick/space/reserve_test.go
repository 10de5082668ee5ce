package space

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// settle applies nextBallast until it asks for no change.
func (s space) settle(t *testing.T, mayFree bool) space {
	t.Helper()
	for range 10 {
		next := s.nextBallast(mayFree)
		if next == s.ballast {
			return s
		}
		s.Free, s.FreeInodes = s.Free+s.ballast.Bytes-next.Bytes, s.FreeInodes+s.ballast.Inodes-next.Inodes
		s.ballast = next
	}
	require.FailNow(t, "the ballast does not settle", "%+v", s)
	return s
}

func emptySpace(capacity, reserve, kernel uint64) space {
	room := storage.Room{Capacity: capacity, Free: capacity, Inodes: 10000, FreeInodes: 10000}
	return space{Room: room, reserve: reserve, kernel: kernel, own: true}
}

func TestBytesThatAreFreedLeaveTheBrickRefusingClientsAndAreTakenBackFirst(t *testing.T) {
	const mib = storage.MiB
	for name, s := range map[string]space{
		"small XFS": emptySpace(16*mib, mib, 0), "ext4": emptySpace(160*mib, 6*mib, 4*mib), "large": emptySpace(1<<40, 10<<30, 0),
	} {
		s = s.settle(t, false)
		whole := s.ballast
		s.Free = s.kernel
		require.True(t, s.settle(t, false).exhausted(), "%s: nothing is freed for clients to take", name)
		s = s.settle(t, true)
		require.False(t, s.exhausted(), name)
		require.True(t, s.full(), name)
		require.NotZero(t, s.ballast.Bytes, name)

		s.Free += s.Capacity / 2
		require.Equal(t, whole, s.settle(t, false).ballast, name)
	}
}

func TestClientsThatKeepMakingFilesNeverGetTheLastInodes(t *testing.T) {
	s := emptySpace(16*storage.MiB, storage.MiB, 0).settle(t, false)
	require.Zero(t, s.ballast.Inodes)
	for !s.full() {
		require.NotZero(t, s.FreeInodes, "they have taken all")
		s.FreeInodes--
		s = s.settle(t, true)
	}
	require.Greater(t, s.FreeInodes+s.ballast.Inodes, uint64(spareInodes))
	require.False(t, s.exhausted())

	s.FreeInodes += 2000
	s = s.settle(t, false)
	require.Equal(t, storage.Amount{Bytes: 2 * s.spareBytes(), Inodes: ballastInodes}, s.ballast)

	s.own, s.FreeInodes, s.ballast.Inodes = false, 0, 0
	require.False(t, s.settle(t, true).full(), "a file system that others share is never filled")
}

func TestReleasesToABrickThatStaysShortComeEverMoreSlowly(t *testing.T) {
	s, start := emptySpace(16*storage.MiB, storage.MiB, 0), time.Now()
	s.FreeInodes = 0
	var r rationing
	var releases []int
	for second := range 70 {
		var due bool
		r, due = r.next(s, start.Add(time.Duration(second)*time.Second))
		if due {
			releases = append(releases, second)
		}
	}
	require.Equal(t, []int{1, 3, 7, 15, 31, 63}, releases)
}

func TestAnArbiterThatFillsDoublesUpToTheSizeOfItsDataBricks(t *testing.T) {
	const mib = storage.MiB
	for name, test := range map[string]struct {
		size, want uint64
		room       storage.Room
	}{
		"room left":         {100, 0, storage.Room{Capacity: 95 * mib, Free: 30 * mib, Inodes: 100, FreeInodes: 30}},
		"few bytes":         {100, 200, storage.Room{Capacity: 95 * mib, Free: 20 * mib, Inodes: 100, FreeInodes: 30}},
		"few inodes":        {100, 200, storage.Room{Capacity: 95 * mib, Free: 30 * mib, Inodes: 100, FreeInodes: 20}},
		"nearly as large":   {200, 300, storage.Room{Capacity: 195 * mib}},
		"as large":          {300, 0, storage.Room{Capacity: 295 * mib}},
		"measured too soon": {200, 0, storage.Room{Capacity: 95 * mib}},
	} {
		data := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, VolumeName: "v", Size: 300 * mib}
		arbiter := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, VolumeName: "v", Size: test.size * mib}
		slots := []state.Slot{{BrickRef: data.BrickRef}, {BrickRef: arbiter.BrickRef, Arbiter: true}}
		snap := store.NewSnapshot(data, arbiter, state.Volume{Name: "v", Subvols: []state.Subvol{{Slots: slots}}})
		grown, grows := enlarged(snap, arbiter.BrickRef, test.room)
		if require.Equal(t, test.want > 0, grows, name); grows {
			require.Equal(t, []uint64{test.want * mib, test.want * mib}, []uint64{grown.Size, grown.Claim}, name)
		}
	}
}

func TestABrickWithACeilingGrowsAsFarAsThatAndItsDeviceAllow(t *testing.T) {
	const mib = storage.MiB
	for _, test := range []struct{ ceiling, free, want uint64 }{
		{0, 900, 0}, {400, 900, 0}, {500, 900, 500}, {5000, 900, 800}, {5000, 150, 500},
	} {
		dev := state.Device{ID: uuid.New(), Total: test.free * mib}
		b := state.Brick{DeviceID: dev.ID, Size: 400 * mib, Claim: 400 * mib, Ceiling: test.ceiling * mib}
		grown, grows := enlarged(store.NewSnapshot(dev, b), b.BrickRef, storage.Room{Capacity: 395 * mib})
		if require.Equal(t, test.want > 0, grows, test); grows {
			require.Equal(t, test.want*mib, grown.Size, test)
		}
	}
}
