package placement

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	mib = storage.MiB
	gib = 1024 * mib
)

type request = api.VolumeCreateRequest

func peerID(n int) uuid.UUID { return uuid.UUID{1, byte(n)} }

// sitesOf returns online peers a, b, c and so on, each with one loop device.
func candidatesOf(totals ...uint64) []Candidate {
	var candidates []Candidate
	for n, total := range totals {
		peer := state.Peer{ID: peerID(n), Presence: state.Presence{
			Name: string(rune('a' + n)), ClientAddress: fmt.Sprintf("host%d:24007", n), BrickRoot: "/bricks",
		}}
		dev := state.Device{ID: uuid.UUID{2, byte(n)}, PeerID: peer.ID, Path: "/data", Provisioner: state.Loop, Total: total}
		candidates = append(candidates, Candidate{Peer: peer, Online: true, Devices: []state.Device{dev}})
	}
	return candidates
}

func claimOf(p state.Provisioner, bytes, reservePercent uint64) uint64 {
	if p == state.LVM {
		return lvm.Claim(bytes, reservePercent)
	}
	return loop.Claim(bytes, reservePercent)
}

// requestOf is the Request of a create that has no dispersed subvolumes.
func requestOf(create request) Request {
	ids := func(texts []string) (ids []uuid.UUID) {
		for _, text := range texts {
			ids = append(ids, uuid.MustParse(text))
		}
		return ids
	}
	s := Shape{Kind: state.Distribute, Subvols: max(create.Distribute, 1), Width: 1, ReservePercent: 100}
	s.BrickSize = storage.Units(create.Size, uint64(s.Subvols))
	if create.Replica > 1 {
		s.Kind, s.Width = state.Replicate, create.Replica+create.Arbiter
	}
	if create.Arbiter > 0 {
		s.ArbiterSize = ArbiterSizeFor(s.BrickSize, 0)
	}
	return Request{Volume: "v", Shape: s, Claim: claimOf, Filter: Filter{
		Provisioner: state.Provisioner(create.Provisioner),
		LimitPeers:  ids(create.LimitPeers), ExcludePeers: ids(create.ExcludePeers),
		LimitZones: create.LimitZones, ExcludeZones: create.ExcludeZones,
	}}
}

func randomCase(random *rand.Rand) (Request, []Candidate) {
	shapes := []Shape{
		{Kind: state.Distribute, Width: 1}, {Kind: state.Replicate, Width: 2}, {Kind: state.Replicate, Width: 3},
		{Kind: state.Replicate, Width: 3, ArbiterSize: 20 * mib}, {Kind: state.Replicate, Width: 3, ArbiterSize: 28 * mib},
		{Kind: state.Replicate, Width: 5}, {Kind: state.Disperse, Width: 3, Redundancy: 1}, {Kind: state.Disperse, Width: 4, Redundancy: 1},
	}
	o := Request{Claim: claimOf, Shape: shapes[random.IntN(len(shapes))], NoDeferral: random.IntN(8) == 0}
	o.Shape.BrickSize, o.Shape.ReservePercent = 48*mib, 100
	o.Shape.Subvols = 1 + random.IntN(min(4, 10/o.Shape.Width))
	candidates := candidatesOf(make([]uint64, 3+random.IntN(4))...)
	for n := range candidates {
		s := &candidates[n]
		s.Online, s.Peer.Leaving = random.IntN(4) > 0, random.IntN(30) == 0
		s.Peer.Zone = []string{"", "", "", "", "x", "y"}[random.IntN(6)]
		s.Devices = slices.Repeat(s.Devices, 1+random.IntN(4)/3)
		for i := range s.Devices {
			d := &s.Devices[i]
			d.ID[2], d.Claimed, d.Bricks = byte(i), random.Uint64N(30)*mib, random.IntN(4)
			d.Total = d.Claimed + (10+random.Uint64N(150))*mib
			d.PendingRelease = uint64(random.IntN(4)/3) * 48 * mib
			d.Provisioner = []state.Provisioner{state.Loop, state.LVM}[random.IntN(2)]
			d.Disabled, d.Preparing = random.IntN(30) == 0, random.IntN(30) == 0
		}
	}
	return o, candidates
}

// referee holds the rules of placement, written apart from the planner's.
type referee struct {
	req        Request
	candidates []Candidate
	used       map[uuid.UUID]uint64
}

func (r referee) candidate(d state.Device) Candidate { return r.candidates[d.PeerID[1]] }

func (r referee) claim(d state.Device, slot int) uint64 {
	return claimOf(d.Provisioner, r.req.Shape.SizeOf(slot), 100)
}

// allows reports whether d may follow the devices in row.
func (r referee) allows(row []state.Device, d state.Device) bool {
	s, slot, away := r.req.Shape, len(row), 0
	for i, other := range append(slices.Clone(row), d) {
		if i < slot && r.candidate(other).Peer.FailureDomain() == r.candidate(d).Peer.FailureDomain() {
			return false
		}
		if !r.candidate(other).Online {
			away++
		}
	}
	mayBeAway := (s.Width - 1) / 2
	switch {
	case r.req.NoDeferral, s.ArbiterSize > 0 && slot < 2:
		mayBeAway = 0
	case s.Kind == state.Disperse:
		mayBeAway = min(mayBeAway, s.Redundancy)
	}
	return away <= mayBeAway && !d.Disabled && !d.Preparing && !r.candidate(d).Peer.Leaving && r.used[d.ID]+r.claim(d, slot) <= d.Free()
}

// search tries every way to fill the rest of row and then further subvolumes,
// with at most the given number of bricks deferred.
func (r referee) search(row []state.Device, subvols, deferrals int) bool {
	if len(row) == r.req.Shape.Width {
		return subvols == 1 || r.search(nil, subvols-1, deferrals)
	}
	slot := len(row)
	for _, s := range r.candidates {
		left := deferrals
		if !s.Online {
			left--
		}
		// Bricks of one size need be tried in only one req.
		repeat := slot > 0 && r.req.Shape.SizeOf(slot) == r.req.Shape.BrickSize && s.Peer.ID[1] < row[slot-1].PeerID[1]
		for _, d := range s.Devices {
			if left < 0 || repeat || !r.allows(row, d) {
				continue
			}
			r.used[d.ID] += r.claim(d, slot)
			found := r.search(append(row, d), subvols, left)
			r.used[d.ID] -= r.claim(d, slot)
			if found {
				return true
			}
		}
	}
	return false
}

// verify returns the number of bricks that a sound plan defers.
func (r referee) verify(t *testing.T, chosen [][]state.Device, seed uint64) (deferred int) {
	defer clear(r.used)
	require.Len(t, chosen, r.req.Shape.Subvols, "seed %d", seed)
	for _, row := range chosen {
		require.Len(t, row, r.req.Shape.Width, "seed %d", seed)
		for slot, d := range row {
			require.True(t, r.allows(row[:slot], d), "seed %d", seed)
			r.used[d.ID] += r.claim(d, slot)
			if !r.candidate(d).Online {
				deferred++
			}
		}
	}
	return deferred
}

func TestThePlannerAgreesWithBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(4000) {
		o, candidates := randomCase(rand.New(rand.NewPCG(seed, 0)))
		r := referee{req: o, candidates: candidates, used: map[uuid.UUID]uint64{}}
		chosen, err := Plan(o, candidates)
		again, errAgain := Plan(o, candidates)
		require.Equal(t, chosen, again, "seed %d", seed)
		require.Equal(t, err, errAgain, "seed %d", seed)
		if err != nil {
			require.ErrorAs(t, err, new(*NoPlaceError))
			require.False(t, r.search(nil, o.Shape.Subvols, math.MaxInt), "seed %d: a placement was missed", seed)
			seen["refused"]++
			continue
		}
		if deferred := r.verify(t, chosen, seed); deferred > 0 {
			require.False(t, r.search(nil, o.Shape.Subvols, deferred-1), "seed %d: more was deferred than need be", seed)
			seen["deferred"]++
		} else {
			require.True(t, r.search(nil, o.Shape.Subvols, 0), "seed %d: the search is blind", seed)
		}
		if p, _ := problemOf(o, candidates); p.spread() == nil {
			seen["missed by greed"]++
		}
	}
	for _, kind := range []string{"refused", "deferred", "missed by greed"} {
		require.Greater(t, seen[kind], 20, kind)
	}
}

// The pools are made by laying out a volume at random, so no byte is spare.
func TestALargeVolumeIsPlacedWhereItFitsExactly(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		o := Request{Claim: claimOf, Shape: Shape{
			Kind: state.Replicate, Subvols: 50, Width: 3, BrickSize: 48 * mib, ArbiterSize: seed % 2 * 20 * mib,
		}}
		totals := make([]uint64, 4+random.IntN(10))
		for range o.Shape.Subvols {
			for slot, n := range random.Perm(len(totals))[:3] {
				totals[n] += o.Shape.SizeOf(slot)
			}
		}
		candidates := candidatesOf(totals...)
		chosen, err := Plan(o, candidates)
		require.NoError(t, err, "seed %d", seed)
		referee{req: o, candidates: candidates, used: map[uuid.UUID]uint64{}}.verify(t, chosen, seed)
	}
}

func TestThePlannersPreferences(t *testing.T) {
	for name, test := range map[string]struct {
		req  request
		edit func([]Candidate)
		want string
	}{
		"most free space":        {request{}, func(s []Candidate) { s[2].Devices[0].Total *= 2 }, "c"},
		"fewest bricks":          {request{}, func(s []Candidate) { s[0].Devices[0].Bricks = 1 }, "b"},
		"other zones per subvol": {request{Replica: 2, Distribute: 2}, func(s []Candidate) { s[0].Devices[0].Total *= 9 }, "abcd"},
		"online before roomy":    {request{Replica: 3}, func(s []Candidate) { s[0].Online, s[0].Devices[0].Total = false, 99*gib }, "bcd"},
		"unreleased space last": {
			request{}, func(s []Candidate) { s[0].Devices[0].Total, s[0].Devices[0].PendingRelease = 99*gib, 99*gib }, "b",
		},
		"unreleased, not deferred": {
			request{Replica: 3}, func(s []Candidate) { s[0].Online, s[1].Devices[0].PendingRelease = false, 10*gib }, "cdb",
		},
		"the arbiter is deferred": {request{Replica: 2, Arbiter: 1}, func(s []Candidate) { s[0].Online, s[3].Devices = false, nil }, "bca"},
		"the provisioner named":   {request{Provisioner: "lvm"}, func(s []Candidate) { s[3].Devices[0].Provisioner = state.LVM }, "d"},
		"limit-peers":             {request{LimitPeers: []string{peerID(2).String()}}, func([]Candidate) {}, "c"},
		"exclude-peers":           {request{ExcludePeers: []string{peerID(0).String()}}, func([]Candidate) {}, "b"},
		"limit-zones":             {request{LimitZones: []string{"x"}}, func(s []Candidate) { s[3].Peer.Zone = "x" }, "d"},
		"exclude-zones": {
			request{ExcludeZones: []string{"x"}}, func(s []Candidate) { s[0].Peer.Zone, s[1].Peer.Zone = "x", "x" }, "c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			candidates := candidatesOf(10*gib, 10*gib, 10*gib, 10*gib)
			test.edit(candidates)
			test.req.Size = gib
			chosen, err := Plan(requestOf(test.req), candidates)
			require.NoError(t, err)
			got := ""
			for _, d := range slices.Concat(chosen...) {
				got += candidates[d.PeerID[1]].Peer.Name
			}
			require.Equal(t, test.want, got)
		})
	}
}

func TestARefusalNamesEachPeerAndWhatWouldHelp(t *testing.T) {
	candidates := candidatesOf(2*gib, 2*gib, 2*gib, gib/2, 2*gib, 2*gib, 2*gib, 2*gib)
	candidates[0].Peer.Zone, candidates[1].Peer.Zone = "x", "x"
	candidates[2].Online = false
	candidates[4].Devices = nil
	candidates[5].Devices[0].Disabled = true
	candidates[6].Peer.Leaving = true
	_, err := Plan(requestOf(request{Size: gib, Replica: 3, ExcludePeers: []string{peerID(7).String()}}), candidates)
	for _, want := range []string{
		"needs 3 bricks of 1.0 GiB in different zones, with at least 2 on online peers",
		`a has room, but shares zone "x" with b`, "c is offline", "d has too little free space (512.0 MiB on /data",
		"e has no device", "f has only disabled devices", "g is leaving", `h is in "exclude-peers"`, "bring c back online",
	} {
		require.ErrorContains(t, err, want)
	}

	_, err = Plan(requestOf(request{Size: gib, Replica: 3}), candidates[:1])
	require.ErrorContains(t, err, "add peers until the pool has 3 zones")
}

func TestAListThatNamesNoPeerIsRefused(t *testing.T) {
	stranger := []string{uuid.NewString()}
	for field, req := range map[string]request{
		"limit-peers": {LimitPeers: stranger}, "exclude-peers": {ExcludePeers: stranger},
		"limit-zones": {LimitZones: stranger}, "exclude-zones": {ExcludeZones: stranger},
	} {
		req.Size = gib
		_, err := Plan(requestOf(req), candidatesOf(2*gib))
		require.ErrorAs(t, err, new(*FilterError))
		require.ErrorContains(t, err, fmt.Sprintf("field %q", field))
	}
}

func BenchmarkPlanOn100Peers(b *testing.B) {
	for _, test := range []struct {
		name   string
		req    request
		total  uint64
		placed bool
	}{
		{"replica 3", request{Size: gib, Replica: 3}, 100 * gib, true},
		{"300 bricks", request{Size: 100 * gib, Replica: 3, Distribute: 100}, 100 * gib, true},
		{"300 bricks that just fit", request{Size: 100 * gib, Replica: 3, Distribute: 100}, 3 * gib, true},
		{"300 bricks refused", request{Size: 100 * gib, Replica: 3, Distribute: 100}, 2 * gib, false},
		{"1023 bricks", request{Size: 341 * gib, Replica: 3, Distribute: 341}, 100 * gib, true},
	} {
		b.Run(test.name, func(b *testing.B) {
			o, candidates := requestOf(test.req), candidatesOf(slices.Repeat([]uint64{test.total}, 100)...)
			candidates[0].Online = false
			for b.Loop() {
				_, err := Plan(o, candidates)
				require.Equal(b, test.placed, err == nil)
			}
		})
	}
}

func BenchmarkPlanOn100PeersWithOneZoneOfThreeOff(b *testing.B) {
	candidates := candidatesOf(slices.Repeat([]uint64{1000 * gib}, 100)...)
	for n := range candidates {
		candidates[n].Peer.Zone, candidates[n].Online = fmt.Sprint(n%3), n%3 > 0
	}
	for _, subvols := range []int{1, 100, 341} {
		b.Run(fmt.Sprint(3*subvols, " bricks"), func(b *testing.B) {
			o := requestOf(request{Size: uint64(subvols) * gib, Replica: 3, Distribute: subvols})
			for b.Loop() {
				_, err := Plan(o, candidates)
				require.NoError(b, err)
			}
		})
	}
}
