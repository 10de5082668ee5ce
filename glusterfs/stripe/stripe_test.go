package stripe

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// written encodes length random bytes, with brick i in position order[i]+1.
func written(seed byte, length, k int, order []int) Stripe {
	data := make([]byte, k*Chunk)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data[:length])
	f, s := newField(), Stripe{Length: length}
	for _, position := range order {
		values, chunk := make([]byte, Chunk), make([]byte, Chunk)
		for coefficient := range slices.Chunk(data, Chunk) {
			for i, element := range transpose(coefficient) {
				values[i] = f.times(values[i], byte(position+1)) ^ element
			}
		}
		for i, element := range values {
			for bit := range 8 {
				chunk[bit*Chunk/8+i/8] |= element >> bit & 1 << (i % 8)
			}
		}
		s.Chunks = append(s.Chunks, chunk)
	}
	return s
}

func TestOnlyTheOrderThatWroteTheStripesIsRight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][2]int{{3, 2}, {5, 4}, {6, 4}, {7, 4}, {11, 8}, {20, 16}} {
		n, k := shape[0], shape[1]
		for try := range 20 {
			order := random.Perm(n)
			if try == 0 {
				slices.Sort(order)
			}
			v, _ := Judge([]Stripe{written(1, k*Chunk, k, order), written(2, Chunk+9, k, order)}, n, k)
			require.Equal(t, map[bool]Verdict{true: Right, false: Wrong}[slices.IsSorted(order)], v, "%v of %v", order, shape)
		}
	}
}

func TestOnlyAFilesEndTellsFourPlusTwoFromItsReverse(t *testing.T) {
	reverse := []int{5, 4, 3, 2, 1, 0}
	full := written(1, 4*Chunk, 4, reverse)
	v, _ := Judge([]Stripe{full}, 6, 4)
	assert.Equal(t, Unproved, v)
	v, better := Judge([]Stripe{full, written(2, 100, 4, reverse)}, 6, 4)
	assert.Equal(t, Wrong, v)
	assert.Equal(t, reverse, better)
}

func TestDamagedStaleAndZeroStripesDoNotMislead(t *testing.T) {
	order := []int{0, 1, 2}
	damaged, stale := written(1, 2*Chunk, 2, order), written(2, 100, 2, order)
	damaged.Chunks[0][7]++
	stale.Chunks[2] = nil
	v, _ := Judge([]Stripe{damaged, stale, written(3, 2*Chunk, 2, order)}, 3, 2)
	assert.Equal(t, Right, v)
	v, _ = Judge([]Stripe{written(1, 0, 2, order)}, 3, 2)
	assert.Equal(t, Unproved, v)
}
