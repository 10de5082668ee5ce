package health

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestOnlyAFileWithNoSourceIsInSplitBrain(t *testing.T) {
	type marks = wire.Marks
	data := func(slots ...string) marks { return marks{Data: slots} }
	attributes := func(slot string, digest uint64) marks {
		return marks{Metadata: []string{slot}, Attributes: digest, Empty: true}
	}
	name := func(file byte, slots ...string) marks {
		return marks{Entries: slots, Empty: true, Names: map[uint64]uuid.UUID{7: {file}}}
	}
	// The slots are a, b and c, each with its marks of one file.
	for what, test := range map[string]struct {
		copies  []marks
		arbiter bool
		want    int
	}{
		"one replica is behind":               {copies: []marks{data("b"), {}}},
		"two of three are behind":             {copies: []marks{data("b", "c"), {}, {}}},
		"two blame each other beside a third": {copies: []marks{data("b"), data("a"), {}}},
		"each lacks another kind of change":   {copies: []marks{data("b"), {Metadata: []string{"a"}}}},
		"an accuser blames itself":            {copies: []marks{data("a", "b"), data("a")}},
		"both copies are empty":               {copies: []marks{{Data: []string{"b"}, Empty: true}, {Data: []string{"a"}, Empty: true}}},
		"directories differ in time alone":    {copies: []marks{attributes("b", 1), attributes("a", 1)}},
		"directories can be merged":           {copies: []marks{name(1, "b"), name(1, "a")}},
		"a name was made anew on one side":    {copies: []marks{name(1, "b"), {Names: map[uint64]uuid.UUID{7: {2}}}}},
		"two of three agree on a name":        {copies: []marks{name(1, "b"), name(1, "c"), name(2, "a")}},
		"two blame each other":                {copies: []marks{data("b"), data("a")}, want: 1},
		"three blame in a ring":               {copies: []marks{data("b"), data("c"), data("a")}, want: 1},
		"only the arbiter is unblamed":        {copies: []marks{data("b"), {}, data("a")}, arbiter: true, want: 1},
		"directories differ in mode":          {copies: []marks{attributes("b", 1), attributes("a", 2)}, want: 1},
		"a name stands for two files":         {copies: []marks{name(1, "b"), name(2, "a")}, want: 1},
	} {
		t.Run(what, func(t *testing.T) {
			sv, answers := state.Subvol{Kind: state.Replicate}, transaction.Answers{}
			for i, m := range test.copies {
				id := uuid.UUID{byte(i)}
				sv.Slots = append(sv.Slots,
					state.Slot{Name: string(rune('a' + i)), Arbiter: test.arbiter && i == 2, BrickRef: state.BrickRef{ID: id, PeerID: id}})
				answers[id] = transaction.Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{id: {Marks: []marks{m}}}}}
			}
			require.Equal(t, test.want, SplitBrains(sv, answers))

			// The same blames, each about a file of its own, are pending heals.
			for id, answer := range answers {
				answer.Bricks[id].Marks[0].GFID = id
			}
			require.Zero(t, SplitBrains(sv, answers))
		})
	}
}
