package ec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const block = 4096

// drawn makes a fragment from a picture of its blocks: x is data, and a dot a hole.
func drawn(version, size uint64, blocks string) wire.Fragment {
	f, data := fragment(version, size, uint64(len(blocks))*block), []wire.Extent{}
	for i := range uint64(len(blocks)) {
		if last := len(data) - 1; blocks[i] == 'x' && last >= 0 && data[last][1] == i*block {
			data[last][1] += block
		} else if blocks[i] == 'x' {
			data = append(data, wire.Extent{i * block, (i + 1) * block})
		}
	}
	f.Extents = &data
	return f
}

func noRoom(f wire.Fragment) wire.Fragment {
	f.OutOfSpace = true
	return f
}

// repaired is what a repair leaves of a fragment.
func repaired(f wire.Fragment, m wire.FragmentRepair) wire.Fragment {
	if m.Trim {
		data := []wire.Extent(extents(*f.Extents).shared(extents(m.Holes).holes(m.Length)))
		f.FragmentRecord, f.Length, f.LengthBeforeTruncate, f.Extents = m.Record, m.Length, m.Length, &data
	}
	return f
}

func TestAFileThatMetFullBricksKeepsAllThatKFragmentsHold(t *testing.T) {
	type all = []wire.Fragment
	const pair, sink = 2 * block, SinkBit
	behind, late := drawn(1, 100, "x"), strings.Repeat("x", underWay/pair)
	later, unread := drawn(2, 8000, "xxx"), drawn(2, 8000, "xxx")
	later.Written, unread.Extents = int64(time.Hour), nil
	for name, test := range map[string]struct{ before, after all }{
		"each ran out at another append": {
			all{behind, noRoom(drawn(2, 8000, "xx")), drawn(2, 8000, "xxx")},
			all{behind, drawn(2, pair, "x"), drawn(2, pair, "x")}},
		"one had room only for the stripe that it rewrote": {
			all{behind, noRoom(drawn(2, 8000, "x")), drawn(2, 8000, "xx")},
			all{behind, drawn(2, pair, "x"), drawn(2, pair, "x")}},
		"no record came between": {
			all{noRoom(drawn(2, 100, "x")), noRoom(drawn(2, 100, late+"xx")), drawn(2, 100, late+"xxx")},
			all{drawn(2|sink, 100, "x"), drawn(2, 2*pair, "xx"), drawn(2, 2*pair, "xx")}},
		"a short write was recorded as whole": {
			all{noRoom(drawn(2, 99000, "xx")), noRoom(drawn(2, 99000, "xx")), behind},
			all{drawn(2, 2*pair, "xx"), drawn(2, 2*pair, "xx"), behind}},
		"a later write found room": {
			all{behind, noRoom(drawn(2, 100, "x.x"+late+".x")), drawn(2, 100, "x.x"+late+"xxx")},
			all{behind, drawn(2, 3*pair, "x.x"), drawn(2, 3*pair, "x.x")}},
		"the last write found room": {
			all{behind, noRoom(drawn(2, 8000, "xx.x")), drawn(2, 8000, "xxxx")},
			all{behind, drawn(2, pair, "x"), drawn(2, pair, "x")}},
		"a failed write left no hole": {
			all{behind, noRoom(drawn(2, 8000, "xx")), noRoom(drawn(2, 8000, "xx"))},
			all{behind, drawn(2, pair, "x"), drawn(2, pair, "x")}},
		"a write beyond the hole was recorded": {
			all{behind, noRoom(drawn(2, 24000, "x.xx")), drawn(2, 24000, "xxxxx")},
			all{behind, drawn(2, 3*pair, "x.x"), drawn(2, 3*pair, "x.x")}},
		"one of two filled a hole": {
			all{behind, noRoom(drawn(2, 24000, "x.x")), drawn(2, 24000, "xxx")},
			all{behind, drawn(2, 24000, "x.x"), drawn(2, 24000, "x.x")}},
		"one of three filled a hole": {
			all{noRoom(drawn(2, 32500, "x..x")), noRoom(drawn(2, 32500, "x..x")), drawn(2, 32500, "xx.x")},
			all{drawn(2, 32500, "x..x"), drawn(2, 32500, "x..x"), drawn(2|sink, 32500, "xx.x")}},
		"a heal filled all holes": {
			all{drawn(2, 24000, "xxx"), drawn(2, 24000, "x.x"), drawn(2, 24000, "x.x")},
			all{drawn(2, 24000, "x.x"), drawn(2, 24000, "x.x"), drawn(2, 24000, "x.x")}},
		"a heal ended short": {
			all{drawn(2, 24000, "xx."), drawn(2, 24000, "xxx"), drawn(2, 24000, "xxx")},
			all{drawn(2|sink, 24000, "xx."), drawn(2, 24000, "xxx"), drawn(2, 24000, "xxx")}},

		"two refused the same write":        {before: all{noRoom(drawn(2, 8000, "x")), noRoom(drawn(2, 8000, "x")), drawn(2, 8000, "xx")}},
		"the shorter one had room":          {before: all{behind, drawn(2, 8000, "x"), noRoom(drawn(2, 8000, "xx"))}},
		"the one with the hole had room":    {before: all{behind, drawn(2, 24000, "x.x"), noRoom(drawn(2, 24000, "xxx"))}},
		"it had none long before the write": {before: all{behind, noRoom(drawn(2, 8000, "x")), later}},
		"an older daemon tells no extents":  {before: all{behind, noRoom(drawn(2, 8000, "x")), unread}},
		"one alone has the newest version":  {before: all{behind, noRoom(drawn(2, 8000, "x")), drawn(3, 8000, "xx")}},
		"none was out of room":              {before: all{behind, drawn(2, 100, "xx"), drawn(2, 100, "xx")}},
	} {
		t.Run(name, func(t *testing.T) {
			repairs := stripes{k: 2, fragments: test.before}.trim()
			if test.after == nil {
				require.Empty(t, repairs)
				return
			}
			require.Len(t, repairs, 3)
			require.Empty(t, stripes{k: 2, fragments: test.before, stale: true}.trim())
			require.Empty(t, stripes{k: 2, fragments: test.before, rebuilt: map[int]bool{0: true, 1: true}}.trim())
			// A crash can come after the first fragment's repair, and the next try must end the same.
			starvedFirst := slices.ContainsFunc(repairs, func(m wire.FragmentRepair) bool { return m.Seen.OutOfSpace && m.Length < m.Seen.Length })
			for first := range repairs {
				if starvedFirst && !repairs[first].Seen.OutOfSpace {
					continue
				}
				s := stripes{k: 2, fragments: slices.Clone(test.before)}
				for i, m := range repairs {
					if i == first || m.Record.Version >= SinkBit {
						s.fragments[i] = repaired(s.fragments[i], m)
					}
				}
				for i, m := range s.trim() {
					s.fragments[i] = repaired(s.fragments[i], m)
				}
				v, _ := s.judge()
				require.Equal(t, leave, v)
				for i := range s.fragments {
					s.fragments[i].OutOfSpace = false
				}
				require.Equal(t, test.after, s.fragments, "after a crash behind fragment %d", first)
			}
		})
	}
}

func TestATrimChangesAnOpenFragmentInPlaceUnlessItWasWritten(t *testing.T) {
	brick, gfid := t.TempDir(), uuid.New()
	path := ondisk.HandlePath(brick, gfid)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	open, err := os.Create(path)
	require.NoError(t, err)
	defer open.Close()
	_, err = open.Write(slices.Repeat([]byte{1}, 4*block))
	require.NoError(t, err)
	read := func() wire.Fragment {
		f, err := ReadExtents(brick, gfid, func(read func() error) error { return read() })
		require.NoError(t, err)
		return f
	}
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*stillTime)))
	seen := read()
	require.False(t, seen.Fresh)
	seen.Extents = nil
	m := wire.FragmentRepair{
		GFID: gfid, Seen: seen, Trim: true, KeepFrom: seen.Length, Length: 3 * block, Holes: []wire.Extent{{block, 2 * block}},
	}

	m.Seen.Written--
	require.ErrorIs(t, Apply(t.Context(), brick, m), errChanged)
	m.Seen.Written++
	require.NoError(t, Apply(t.Context(), brick, m))
	require.Equal(t, drawn(0, 0, "x.x").Extents, read().Extents)
	require.Equal(t, seen.Written, read().Written)
	require.NoDirExists(t, filepath.Join(brick, ondisk.SetAsideDir))

	s, is, err := ReadSuspect(brick, 2, gfid)
	require.NoError(t, err)
	require.True(t, is)
	require.True(t, s.HealEndsShort(block-1))
	require.False(t, s.HealEndsShort(block))
	require.False(t, s.Beside(0).HealEndsShort(block))
	require.True(t, s.Beside(s.length+1).HealEndsShort(block), "the file has grown on the other bricks")
	require.False(t, Suspect{Lacks: 3 * MaxWrite}.HealEndsShort(block), "a later write of that heal fails")
}

func TestAFragmentThatWasHealedBeforeItsSparseFileGrewIsLeftAlone(t *testing.T) {
	const size = 2 * 5 * block
	s := stripes{k: 2, fragments: []wire.Fragment{drawn(2, size, "x.x.x"), drawn(2, size, "x.x.x"), drawn(2, size, "xxx.x")}}
	for i, m := range s.trim() {
		require.Less(t, m.Record.Version, uint64(SinkBit), "fragment %d", i)
	}
}

// The first is sparse, a heal has filled the second's holes, and that of the third ended short.
func TestATrimDropsNoRecordedBytesThatKFragmentsHold(t *testing.T) {
	const size = 2 * 5 * block
	s := stripes{k: 2, fragments: []wire.Fragment{drawn(2, size, "x...x"), drawn(2, size, "xxxxx"), noRoom(drawn(2, size, "xxxx."))}}
	for i, m := range s.trim() {
		t.Errorf("fragment %d: holes %v, sink %v", i, m.Holes, m.Record.Version >= SinkBit)
	}
	v, _ := s.judge()
	require.Equal(t, leave, v)
}
