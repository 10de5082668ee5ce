// Package stripe tells from their contents whether the bricks of a dispersed
// subvolume are in the order that wrote them. GlusterFS records that nowhere on
// a brick, and reads wrong bytes without an error from any other.
//
// The k chunks of a stripe are the coefficients of a polynomial over GF(2^8),
// the highest first, and the brick in position x, from 1, holds its value at x.
package stripe

import (
	"maps"
	"slices"

	"github.com/bricklayer-storage/bricklayer/quorum"
)

// Chunk is the size of a brick's part of a stripe.
const Chunk = 512

// Stripe is what some bricks hold of one stripe of one version of a file.
type Stripe struct {
	// Chunks has an entry for each brick, which is nil if it lacks that version.
	Chunks [][]byte
	// Length counts the bytes of the stripe that are in the file. The rest are zero.
	Length int
}

// Verdict is what stripes say of an order.
type Verdict int

// The verdicts.
const (
	// Unproved is for an order that another fits as well.
	Unproved Verdict = iota
	Right
	Wrong
)

// Judge compares the order in which n bricks are given, of which k hold data,
// with those that could pass for it. If it is Wrong and one of those fits, better
// lists the bricks' indexes in that order.
func Judge(stripes []Stripe, n, k int) (v Verdict, better []int) {
	f := newField()
	var telling []symbols
	for _, s := range stripes {
		if sym, tells := symbolsOf(s, k); tells {
			telling = append(telling, sym)
		}
	}
	// Stripes vote, so that one damaged file decides nothing.
	votes := func(positions []byte) (count int) {
		for _, s := range telling {
			if f.fits(s, positions, k) {
				count++
			}
		}
		return count
	}
	given := make([]byte, n)
	for i := range given {
		given[i] = byte(i + 1)
	}
	own, best, rival := votes(given), -1, given
	for _, positions := range f.rivals(given) {
		if count := votes(positions); count > best {
			best, rival = count, positions
		}
	}
	switch {
	case best > own && quorum.Majority(best, len(telling)):
		better = make([]int, n)
		for brick, x := range rival {
			better[x-1] = brick
		}
		return Wrong, better
	case best > own || quorum.Majority(len(telling)-own, len(telling)):
		return Wrong, nil
	case best == own:
		return Unproved, nil
	}
	return Right, nil
}

// rivals lists each swap of two bricks, and each order x -> ax+b. Such an order
// turns a polynomial into another, so only the zeros after a file's end expose
// it: 4+2 in reverse is one.
func (f *field) rivals(given []byte) [][]byte {
	found := map[string][]byte{}
	for i := range given {
		for j := range i {
			swapped := slices.Clone(given)
			swapped[i], swapped[j] = given[j], given[i]
			found[string(swapped)] = swapped
		}
	}
	for a := 1; a < 256; a++ {
		for _, first := range given {
			mapped := make([]byte, len(given))
			for i, x := range given {
				mapped[i] = f.times(byte(a), x^1) ^ first
			}
			if slices.Min(mapped) >= 1 && int(slices.Max(mapped)) <= len(given) {
				found[string(mapped)] = mapped
			}
		}
	}
	delete(found, string(given))
	return slices.SortedFunc(maps.Values(found), slices.Compare)
}

// symbols is a Stripe as elements of the field.
type symbols struct {
	bricks []int
	values [][]byte
	// padding has, for each coefficient, the bits that lie after the file's end.
	padding [][]byte
}

// symbolsOf reports false for a stripe that fits every order.
func symbolsOf(s Stripe, k int) (sym symbols, tells bool) {
	for brick, chunk := range s.Chunks {
		if len(chunk) == Chunk {
			sym.bricks, sym.values = append(sym.bricks, brick), append(sym.values, transpose(chunk))
			tells = tells || slices.Max(chunk) != 0
		}
	}
	for i := range k {
		mask := make([]byte, Chunk)
		for at := max(0, s.Length-i*Chunk); at < Chunk; at++ {
			mask[at] = 0xff
		}
		sym.padding = append(sym.padding, transpose(mask))
	}
	return sym, tells && (len(sym.bricks) > k || (len(sym.bricks) == k && s.Length < k*Chunk))
}

// transpose reads a chunk, whose eighths each hold one bit of every element.
func transpose(chunk []byte) []byte {
	elements := make([]byte, Chunk)
	for bit := range 8 {
		for i := range elements {
			elements[i] |= chunk[bit*Chunk/8+i/8] >> (i % 8) & 1 << bit
		}
	}
	return elements
}

// fits reports whether the stripe is that of a file, with the bricks in those positions.
func (f *field) fits(s symbols, positions []byte, k int) bool {
	x := func(i int) byte { return positions[s.bricks[i]] }
	c := make([]byte, len(s.bricks))
	for column := range Chunk {
		for i := range c {
			c[i] = s.values[i][column]
		}
		// Newton's divided differences, and from them the coefficients, the lowest first.
		for step := 1; step < len(c); step++ {
			for i := len(c) - 1; i >= step; i-- {
				c[i] = f.over(c[i]^c[i-1], x(i)^x(i-step))
			}
		}
		for step := len(c) - 2; step >= 0; step-- {
			for i := step; i < len(c)-1; i++ {
				c[i] ^= f.times(x(step), c[i+1])
			}
		}
		for power, coefficient := range c {
			if coefficient != 0 && (power >= k || coefficient&s.padding[k-1-power][column] != 0) {
				return false
			}
		}
	}
	return true
}

// field is GF(2^8) with GlusterFS's modulus.
type field struct {
	exp [255]byte
	log [256]int
}

func newField() *field {
	f := &field{}
	for i, x := 0, 1; i < len(f.exp); i++ {
		f.exp[i], f.log[x] = byte(x), i
		x <<= 1
		if x > 0xff {
			x ^= 0x11d
		}
	}
	return f
}

func (f *field) times(a, b byte) byte {
	if a == 0 || b == 0 {
		return 0
	}
	return f.exp[(f.log[a]+f.log[b])%255]
}

func (f *field) over(a, b byte) byte { return f.times(a, f.exp[(255-f.log[b])%255]) }
