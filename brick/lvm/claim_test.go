package lvm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
)

func TestClaimsMatchWhatLVMWasSeenToTake(t *testing.T) {
	for _, c := range []struct{ size, percent, data, metadata uint64 }{
		{20 << 20, 100, 5, 1},
		{20 << 20, 0, 5, 1},
		{20<<20 + 1, 100, 6, 1},
		{100000000, 125, 30, 1},
		{300 << 20, 100, 75, 1},
		{800 << 20, 100, 200, 1},
		{800<<20 + 1, 100, 201, 2},
		{1<<30 - 1, 150, 384, 2},
		{1234567891, 133, 393, 2},
		{10<<30 + 4097, 200, 5122, 26},
		{100 << 30, 100, 25600, 128},
		{1<<40 + 511, 110, 288360, 1442},
		{4 << 40, 100, 1048576, 4048},
	} {
		require.Equal(t, (c.data+c.metadata)*ExtentSize, Claim(c.size, c.percent), "%+v", c)
	}
}

func TestAPoolTooLargeToAddressFitsNoDevice(t *testing.T) {
	require.Equal(t, MaxSize+maxMetadata*ExtentSize, Claim(MaxSize, 100))
	for _, c := range [][2]uint64{{MaxSize + 1, 100}, {MaxSize, 101}, {math.MaxUint64, 100}, {1 << 30, 1 << 56}} {
		require.Equal(t, uint64(math.MaxUint64), Claim(c[0], c[1]), c)
	}
}

func TestLayCoversTheSizeAndIsStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		size, percent := MinSize+random.Uint64N(1<<(20+random.IntN(24))), 100+random.Uint64N(200)
		b := newBrick(size, percent)
		require.Less(t, b.Size-size, ExtentSize)
		require.Equal(t, Claim(size, percent), b.Claim)
		require.Greater(t, b.Claim, b.Size*percent/100)
		require.Equal(t, b, resized(b, b.Size))
		require.NotContains(t, b.LvName, "-")
	}
	require.Equal(t, storage.XFS, newBrick(MinSize, 100).FSType)
}
