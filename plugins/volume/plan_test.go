package volume

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	mib = storage.MiB
	gib = 1024 * mib
)

type request = api.VolumeCreateRequest

func peerID(n int) uuid.UUID { return uuid.UUID{1, byte(n)} }

// sitesOf returns online peers a, b, c and so on, each with one loop device.
func sitesOf(totals ...uint64) []site {
	var sites []site
	for n, total := range totals {
		peer := state.Peer{ID: peerID(n), Presence: state.Presence{
			Name: string(rune('a' + n)), ClientAddress: fmt.Sprintf("host%d:24007", n), BrickRoot: "/bricks",
		}}
		dev := state.Device{ID: uuid.UUID{2, byte(n)}, PeerID: peer.ID, Path: "/data", Provisioner: state.Loop, Total: total}
		sites = append(sites, site{peer: peer, online: true, devices: []state.Device{dev}})
	}
	return sites
}

func mustOrder(t testing.TB, req request) order {
	req.Name = "v"
	o, err := orderOf(req)
	require.NoError(t, err)
	return o
}

func randomCase(random *rand.Rand) (order, []site) {
	shapes := []shape{
		{kind: state.Distribute, width: 1}, {kind: state.Replicate, width: 2}, {kind: state.Replicate, width: 3},
		{kind: state.Replicate, width: 3, arbiterSize: 20 * mib}, {kind: state.Replicate, width: 3, arbiterSize: 28 * mib},
		{kind: state.Replicate, width: 5}, {kind: state.Disperse, width: 3, redundancy: 1}, {kind: state.Disperse, width: 4, redundancy: 1},
	}
	o := order{shape: shapes[random.IntN(len(shapes))], noDeferral: random.IntN(8) == 0}
	o.shape.brickSize, o.shape.reservePercent = 48*mib, 100
	o.shape.subvols = 1 + random.IntN(min(4, 10/o.shape.width))
	sites := sitesOf(make([]uint64, 3+random.IntN(4))...)
	for n := range sites {
		s := &sites[n]
		s.online, s.peer.Leaving = random.IntN(4) > 0, random.IntN(30) == 0
		s.peer.Zone = []string{"", "", "", "", "x", "y"}[random.IntN(6)]
		s.devices = slices.Repeat(s.devices, 1+random.IntN(4)/3)
		for i := range s.devices {
			d := &s.devices[i]
			d.ID[2], d.Claimed, d.Bricks = byte(i), random.Uint64N(30)*mib, random.IntN(4)
			d.Total = d.Claimed + (10+random.Uint64N(150))*mib
			d.PendingRelease = uint64(random.IntN(4)/3) * 48 * mib
			d.Provisioner = []state.Provisioner{state.Loop, state.LVM}[random.IntN(2)]
			d.Disabled, d.Preparing = random.IntN(30) == 0, random.IntN(30) == 0
		}
	}
	return o, sites
}

// referee holds the rules of placement, written apart from the planner's.
type referee struct {
	order order
	sites []site
	used  map[uuid.UUID]uint64
}

func (r referee) site(d state.Device) site { return r.sites[d.PeerID[1]] }

func (r referee) claim(d state.Device, slot int) uint64 {
	return claimOf(d.Provisioner, r.order.shape.sizeOf(slot), 100)
}

// allows reports whether d may follow the devices in row.
func (r referee) allows(row []state.Device, d state.Device) bool {
	s, slot, away := r.order.shape, len(row), 0
	for i, other := range append(slices.Clone(row), d) {
		if i < slot && r.site(other).peer.FailureDomain() == r.site(d).peer.FailureDomain() {
			return false
		}
		if !r.site(other).online {
			away++
		}
	}
	mayBeAway := (s.width - 1) / 2
	switch {
	case r.order.noDeferral, s.arbiterSize > 0 && slot < 2:
		mayBeAway = 0
	case s.kind == state.Disperse:
		mayBeAway = min(mayBeAway, s.redundancy)
	}
	return away <= mayBeAway && !d.Disabled && !d.Preparing && !r.site(d).peer.Leaving && r.used[d.ID]+r.claim(d, slot) <= d.Free()
}

// search tries every way to fill the rest of row and then further subvolumes,
// with at most the given number of bricks deferred.
func (r referee) search(row []state.Device, subvols, deferrals int) bool {
	if len(row) == r.order.shape.width {
		return subvols == 1 || r.search(nil, subvols-1, deferrals)
	}
	slot := len(row)
	for _, s := range r.sites {
		left := deferrals
		if !s.online {
			left--
		}
		// Bricks of one size need be tried in only one order.
		repeat := slot > 0 && r.order.shape.sizeOf(slot) == r.order.shape.brickSize && s.peer.ID[1] < row[slot-1].PeerID[1]
		for _, d := range s.devices {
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
	require.Len(t, chosen, r.order.shape.subvols, "seed %d", seed)
	for _, row := range chosen {
		require.Len(t, row, r.order.shape.width, "seed %d", seed)
		for slot, d := range row {
			require.True(t, r.allows(row[:slot], d), "seed %d", seed)
			r.used[d.ID] += r.claim(d, slot)
			if !r.site(d).online {
				deferred++
			}
		}
	}
	return deferred
}

func TestThePlannerAgreesWithBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(4000) {
		o, sites := randomCase(rand.New(rand.NewPCG(seed, 0)))
		r := referee{order: o, sites: sites, used: map[uuid.UUID]uint64{}}
		chosen, err := plan(o, sites)
		again, errAgain := plan(o, sites)
		require.Equal(t, chosen, again, "seed %d", seed)
		require.Equal(t, err, errAgain, "seed %d", seed)
		if err != nil {
			require.Equal(t, http.StatusBadRequest, rest.StatusOf(err))
			require.False(t, r.search(nil, o.shape.subvols, maxBricks), "seed %d: a placement was missed", seed)
			seen["refused"]++
			continue
		}
		if deferred := r.verify(t, chosen, seed); deferred > 0 {
			require.False(t, r.search(nil, o.shape.subvols, deferred-1), "seed %d: more was deferred than need be", seed)
			seen["deferred"]++
		} else {
			require.True(t, r.search(nil, o.shape.subvols, 0), "seed %d: the search is blind", seed)
		}
		if p, _ := problemOf(o, sites); p.spread() == nil {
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
		o := order{shape: shape{kind: state.Replicate, subvols: 50, width: 3, brickSize: 48 * mib, arbiterSize: seed % 2 * 20 * mib}}
		totals := make([]uint64, 4+random.IntN(10))
		for range o.shape.subvols {
			for slot, n := range random.Perm(len(totals))[:3] {
				totals[n] += o.shape.sizeOf(slot)
			}
		}
		sites := sitesOf(totals...)
		chosen, err := plan(o, sites)
		require.NoError(t, err, "seed %d", seed)
		referee{order: o, sites: sites, used: map[uuid.UUID]uint64{}}.verify(t, chosen, seed)
	}
}

func TestThePlannersPreferences(t *testing.T) {
	for name, test := range map[string]struct {
		req  request
		edit func([]site)
		want string
	}{
		"most free space":          {request{}, func(s []site) { s[2].devices[0].Total *= 2 }, "c"},
		"fewest bricks":            {request{}, func(s []site) { s[0].devices[0].Bricks = 1 }, "b"},
		"other zones per subvol":   {request{Replica: 2, Distribute: 2}, func(s []site) { s[0].devices[0].Total *= 9 }, "abcd"},
		"online before roomy":      {request{Replica: 3}, func(s []site) { s[0].online, s[0].devices[0].Total = false, 99*gib }, "bcd"},
		"unreleased space last":    {request{}, func(s []site) { s[0].devices[0].Total, s[0].devices[0].PendingRelease = 99*gib, 99*gib }, "b"},
		"unreleased, not deferred": {request{Replica: 3}, func(s []site) { s[0].online, s[1].devices[0].PendingRelease = false, 10*gib }, "cdb"},
		"the arbiter is deferred":  {request{Replica: 2, Arbiter: 1}, func(s []site) { s[0].online, s[3].devices = false, nil }, "bca"},
		"the provisioner named":    {request{Provisioner: "lvm"}, func(s []site) { s[3].devices[0].Provisioner = state.LVM }, "d"},
		"limit-peers":              {request{LimitPeers: []string{peerID(2).String()}}, func([]site) {}, "c"},
		"exclude-peers":            {request{ExcludePeers: []string{peerID(0).String()}}, func([]site) {}, "b"},
		"limit-zones":              {request{LimitZones: []string{"x"}}, func(s []site) { s[3].peer.Zone = "x" }, "d"},
		"exclude-zones":            {request{ExcludeZones: []string{"x"}}, func(s []site) { s[0].peer.Zone, s[1].peer.Zone = "x", "x" }, "c"},
	} {
		t.Run(name, func(t *testing.T) {
			sites := sitesOf(10*gib, 10*gib, 10*gib, 10*gib)
			test.edit(sites)
			test.req.Size = gib
			chosen, err := plan(mustOrder(t, test.req), sites)
			require.NoError(t, err)
			got := ""
			for _, d := range slices.Concat(chosen...) {
				got += sites[d.PeerID[1]].peer.Name
			}
			require.Equal(t, test.want, got)
		})
	}
}

func TestARefusalNamesEachPeerAndWhatWouldHelp(t *testing.T) {
	sites := sitesOf(2*gib, 2*gib, 2*gib, gib/2, 2*gib, 2*gib, 2*gib, 2*gib)
	sites[0].peer.Zone, sites[1].peer.Zone = "x", "x"
	sites[2].online = false
	sites[4].devices = nil
	sites[5].devices[0].Disabled = true
	sites[6].peer.Leaving = true
	_, err := plan(mustOrder(t, request{Size: gib, Replica: 3, ExcludePeers: []string{peerID(7).String()}}), sites)
	for _, want := range []string{
		"needs 3 bricks of 1.0 GiB in different zones, with at least 2 on online peers",
		`a has room, but shares zone "x" with b`, "c is offline", "d has too little free space (512.0 MiB on /data",
		"e has no device", "f has only disabled devices", "g is leaving", `h is in "exclude-peers"`, "bring c back online",
	} {
		require.ErrorContains(t, err, want)
	}

	_, err = plan(mustOrder(t, request{Size: gib, Replica: 3}), sites[:1])
	require.ErrorContains(t, err, "add peers until the pool has 3 zones")
}

func TestAListThatNamesNoPeerIsRefused(t *testing.T) {
	stranger := []string{uuid.NewString()}
	for field, req := range map[string]request{
		"limit-peers": {LimitPeers: stranger}, "exclude-peers": {ExcludePeers: stranger},
		"limit-zones": {LimitZones: stranger}, "exclude-zones": {ExcludeZones: stranger},
	} {
		req.Size = gib
		_, err := plan(mustOrder(t, req), sitesOf(2*gib))
		require.Equal(t, http.StatusBadRequest, rest.StatusOf(err))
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
			o, sites := mustOrder(b, test.req), sitesOf(slices.Repeat([]uint64{test.total}, 100)...)
			sites[0].online = false
			for b.Loop() {
				_, err := plan(o, sites)
				require.Equal(b, test.placed, err == nil)
			}
		})
	}
}

func BenchmarkPlanOn100PeersWithOneZoneOfThreeOff(b *testing.B) {
	sites := sitesOf(slices.Repeat([]uint64{1000 * gib}, 100)...)
	for n := range sites {
		sites[n].peer.Zone, sites[n].online = fmt.Sprint(n%3), n%3 > 0
	}
	for _, subvols := range []int{1, 100, 341} {
		b.Run(fmt.Sprint(3*subvols, " bricks"), func(b *testing.B) {
			o := mustOrder(b, request{Size: uint64(subvols) * gib, Replica: 3, Distribute: subvols})
			for b.Loop() {
				_, err := plan(o, sites)
				require.NoError(b, err)
			}
		})
	}
}
