package volume

import (
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestBadInputNamesItsField(t *testing.T) {
	for field, requests := range map[string][]request{
		"size": {
			{}, {Size: 20*mib - 1}, {Size: 1 << 63}, {Size: math.MaxUint64, Replica: 2, Arbiter: 1, AverageFileSize: 1},
			{Size: 500e6, Distribute: 50}, {Size: 30 * mib, Disperse: 3}, {Size: 64 << 40, Provisioner: "lvm"},
		},
		"distribute": {
			{Size: gib, Distribute: -1}, {Size: gib, Distribute: math.MaxInt}, {Size: 1 << 40, Distribute: 342, Replica: 3},
		},
		"replica": {{Size: gib, Replica: -3}, {Size: gib, Replica: 17}, {Size: gib, Replica: 3, Disperse: 3}},
		"arbiter": {{Size: gib, Arbiter: 1}, {Size: gib, Replica: 3, Arbiter: 1}, {Size: gib, Replica: 2, Arbiter: 2}},
		"disperse": {
			{Size: gib, Disperse: 2}, {Size: gib, DisperseData: 4}, {Size: gib, DisperseRedundancy: 1},
			{Size: gib, Disperse: 5, DisperseData: 4, DisperseRedundancy: 2},
		},
		"disperse-redundancy": {{Size: gib, Disperse: 4, DisperseRedundancy: 2}, {Size: gib, Disperse: 4, DisperseData: 5}},
		"disperse-data": {
			{Size: gib, DisperseData: 17, DisperseRedundancy: 2}, {Size: gib, DisperseData: math.MaxInt, DisperseRedundancy: 2},
		},
		"max-brick-size": {
			{Size: gib, MaxBrickSize: 1}, {Size: math.MaxUint64, MaxBrickSize: 20 * mib, Replica: 16}, {Size: 21 * mib, MaxBrickSize: 20 * mib},
		},
		"snapshot-reserve-factor": {
			{Size: gib, Snapshot: true, SnapshotReserveFactor: 0.5}, {Size: gib, Snapshot: true, SnapshotReserveFactor: 1e300},
		},
		"provisioner":   {{Size: gib, Provisioner: "zfs"}},
		"transport":     {{Size: gib, Transport: "rdma"}},
		"subvols":       {{Subvols: []api.SubvolRequest{{}}}},
		"flags":         {{Size: gib, Flags: map[string]bool{"reuse": true}}},
		"metadata":      {{Size: gib, Metadata: map[string]string{"_own": ""}}},
		"limit-peers":   {{Size: gib, LimitPeers: []string{"a"}}},
		"exclude-peers": {{Size: gib, ExcludePeers: []string{""}}},
	} {
		for _, req := range requests {
			req.Name = "v"
			_, err := specOf(req)
			assert.Equal(t, http.StatusBadRequest, rest.StatusOf(err), "%+v", req)
			assert.ErrorContains(t, err, `"`+field+`"`)
		}
	}
}

func TestNames(t *testing.T) {
	for _, name := range []string{"", "a b", "a/b", "..", "é", "a\n", "-x", "all", "options-group", strings.Repeat("a", maxName+1)} {
		assert.ErrorContains(t, checkName(name), `field "name"`, name)
	}
	for _, name := range []string{"pvc-0_A", "_", strings.Repeat("a", maxName)} {
		assert.NoError(t, checkName(name))
	}
}

func TestShapes(t *testing.T) {
	const distribute, replicate, disperse = state.Distribute, state.Replicate, state.Disperse
	shape := func(kind state.SubvolKind, subvols, width, redundancy int, brick, arbiter, reserve uint64) placement.Shape {
		return placement.Shape{
			Kind: kind, Subvols: subvols, Width: width, Redundancy: redundancy,
			BrickSize: brick, ArbiterSize: arbiter, ReservePercent: reserve,
		}
	}
	for name, test := range map[string]struct {
		req    request
		want   placement.Shape
		needed int
	}{
		"one brick":      {request{Size: gib, Replica: 1}, shape(distribute, 1, 1, 0, gib, 0, 100), 1},
		"sizes round up": {request{Size: 3*gib + 1, Distribute: 3}, shape(distribute, 3, 1, 0, gib+1, 0, 100), 1},
		"replica 2":      {request{Size: gib, Replica: 2}, shape(replicate, 1, 2, 0, gib, 0, 100), 2},
		"replica 4":      {request{Size: gib, Replica: 4}, shape(replicate, 1, 4, 0, gib, 0, 100), 3},
		"4 KiB a file":   {request{Size: 16 * gib, Replica: 2, Arbiter: 1}, shape(replicate, 1, 3, 0, 16*gib, gib, 100), 2},
		"least arbiter":  {request{Size: gib, Replica: 2, Arbiter: 1, AverageFileSize: mib}, shape(replicate, 1, 3, 0, gib, 100*mib, 100), 2},
		"arbiter never more": {
			request{Size: 50 * mib, Replica: 2, Arbiter: 1, AverageFileSize: 1}, shape(replicate, 1, 3, 0, 50*mib, 50*mib, 100), 2,
		},
		"disperse 4":         {request{Size: 3 * gib, Disperse: 4}, shape(disperse, 1, 4, 1, gib, 0, 100), 3},
		"disperse 6":         {request{Size: 8 * gib, Disperse: 6, Distribute: 2}, shape(disperse, 2, 6, 2, gib, 0, 100), 4},
		"data + redundancy":  {request{Size: 3 * gib, DisperseData: 3, DisperseRedundancy: 2}, shape(disperse, 1, 5, 2, gib, 0, 100), 3},
		"count and data":     {request{Size: 5 * gib, Disperse: 6, DisperseData: 5}, shape(disperse, 1, 6, 1, gib, 0, 100), 5},
		"max-brick-size":     {request{Size: 6 * gib, Disperse: 3, MaxBrickSize: gib}, shape(disperse, 3, 3, 1, gib, 0, 100), 2},
		"reserve":            {request{Size: gib, Snapshot: true, SnapshotReserveFactor: 1.1}, shape(distribute, 1, 1, 0, gib, 0, 110), 1},
		"reserve not wanted": {request{Size: gib, SnapshotReserveFactor: 2}, shape(distribute, 1, 1, 0, gib, 0, 100), 1},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustSpec(t, test.req).shape
			require.Equal(t, test.want, got)
			require.Equal(t, test.needed, got.Needed())
		})
	}
}
