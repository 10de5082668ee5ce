package afr

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// replica is a model of one directory on one brick. An id is a letter, and a capital one a directory's.
type replica struct {
	names  map[string]byte
	parked map[byte]bool
	noted  map[string]bool
	marks  wire.EntryChanges
	// missed has, by file, the slots that are blamed for its contents.
	missed map[byte][]string
}

type replicas []*replica

// parseReplicas reads, for each brick: NAME=ID for a name, *NAME for a note, >SLOT for a blame,
// ID>SLOT for one on a file, and ! if it is dirty. The slots are 0, 1 and 2.
func parseReplicas(bricks ...string) (all replicas) {
	for _, text := range bricks {
		r := &replica{
			marks: wire.EntryChanges{Links: 1},
			names: map[string]byte{}, parked: map[byte]bool{}, noted: map[string]bool{}, missed: map[byte][]string{},
		}
		for word := range strings.FieldsSeq(text) {
			name, id, isName := strings.Cut(word, "=")
			switch {
			case isName:
				r.names[name] = id[0]
			case word == "!":
				r.marks.Dirty = true
			case word[0] == '*':
				r.noted[word[1:]] = true
			case word[0] == '>':
				r.marks.Blames = append(r.marks.Blames, word[1:])
			default:
				r.missed[word[0]] = append(r.missed[word[0]], word[2:])
			}
		}
		all = append(all, r)
	}
	return all
}

func (r *replica) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(r.names)) {
		words = append(words, name+"="+string(r.names[name]))
	}
	return strings.Join(words, " ")
}

func isDirectoryID(id byte) bool { return id >= 'A' && id <= 'Z' }

// look is of the bricks at the given places.
func (all replicas) look(arbiter bool, places ...int) replicaView {
	l := replicaView{
		replicas: len(all), quorum: len(all)/2 + 1,
		directories: map[uuid.UUID][]wire.Name{}, copies: map[uuid.UUID][]wire.EntryChanges{},
	}
	bricks, bases := compare.Column(places, func(place int) *replica { return all[place] }), map[string]bool{}
	for i, r := range bricks {
		l.slots = append(l.slots, state.Slot{Name: fmt.Sprint(places[i]), Arbiter: arbiter && places[i] == 2})
		maps.Copy(bases, r.noted)
		for name, id := range r.names {
			if isDirectoryID(id) {
				l.directories[uuid.UUID{id}] = append(l.directories[uuid.UUID{id}], wire.Name{Base: []byte(name)})
			}
			l.copies[uuid.UUID{id}] = compare.Column(bricks, func(r *replica) wire.EntryChanges {
				return wire.EntryChanges{Links: quorum.Votes(slices.Collect(maps.Values(r.names)), id), Parked: r.parked[id], Blames: r.missed[id]}
			})
		}
	}
	for _, base := range []string{"n", "x", "y"} {
		n := notedName{
			Name: wire.Name{Base: []byte(base)}, marks: compare.Column(bricks, func(r *replica) wire.EntryChanges { return r.marks }),
			noted: compare.Column(bricks, func(r *replica) bool { return r.noted[base] }),
			ids:   compare.Column(bricks, func(r *replica) uuid.UUID { return uuid.UUID{r.names[base]} }),
		}
		switch {
		case quorum.Votes(n.ids, n.ids[0]) == len(n.ids):
		case bases[base]:
			l.disputed = append(l.disputed, n)
		default:
			l.elsewhere = append(l.elsewhere, n)
		}
	}
	return l
}

func (all replicas) park(arbiter bool, places ...int) {
	for key, stale := range all.look(arbiter, places...).stale() {
		r := all[places[key.place]]
		for i, id := range stale.ids {
			other := all[places[i]]
			keeps := id != uuid.Nil || slices.Contains(slices.Collect(maps.Values(other.names)), stale.ID[0])
			if keeps && id != stale.ID && !stale.known {
				other.marks.Blames = append(other.marks.Blames, fmt.Sprint(places[key.place]))
			}
		}
		delete(r.names, key.base)
		r.parked[stale.ID[0]] = !slices.Contains(slices.Collect(maps.Values(r.names)), stale.ID[0])
		if stale.Unnote {
			delete(r.noted, key.base)
		}
	}
}

// merge returns the names that GlusterFS would give all bricks, or nil if it would never end.
func (all replicas) merge() *replica {
	merged, homes := &replica{names: map[string]byte{}}, map[byte]string{}
	for _, r := range all {
		for name, id := range r.names {
			if other := merged.names[name]; (other != 0 && other != id) || (isDirectoryID(id) && homes[id] != "" && homes[id] != name) {
				return nil
			}
			merged.names[name], homes[id] = id, name
		}
	}
	return merged
}

func TestWhatAMergeLeavesOnceTheStaleNamesAreParked(t *testing.T) {
	const stuck = "a split-brain"
	for what, c := range map[string]struct {
		bricks  []string
		arbiter bool
		silent  bool
		want    string
	}{
		"removed by a quorum":                        {bricks: []string{"n=a", "*n", "*n"}, want: ""},
		"replaced by a quorum":                       {bricks: []string{"n=a *n", "n=b *n", "n=b *n"}, want: "n=b"},
		"missed by one, lost by another":             {bricks: []string{"n=a *n >2", "*n >2", ""}, want: "n=a"},
		"missed by one":                              {bricks: []string{"n=a *n >2", "n=a *n >2", "*n"}, want: "n=a"},
		"removed, and one witness is silent":         {bricks: []string{"n=a", "*n >0 !", "*n >0 !"}, silent: true, want: ""},
		"renamed, and one witness is silent":         {bricks: []string{"x=a", "n=a *n *x >0 !", "n=a *n *x >0 !"}, silent: true, want: "n=a"},
		"removed, and one witness was replaced":      {bricks: []string{"n=a *n", "*n >0 >2 !", ""}, want: ""},
		"removed on the first of two":                {bricks: []string{"*n >1 !", "n=a"}, want: ""},
		"synced on one of two after a power cut":     {bricks: []string{"*n >1 !", "n=a a>0"}, want: "n=a"},
		"removed on one of two, filled on the other": {bricks: []string{"*n >1", "n=A >0"}, want: "n=A"},
		"replaced on half of four": {
			bricks: []string{"n=a *n *x >2 >3 !", "n=a *n *x >2 >3", "n=b x=a", "n=b x=a"}, want: stuck,
		},
		"made on each of two":                       {bricks: []string{"n=a *n >1", "n=b *n >0"}, want: stuck},
		"written on each of two that lost a blame":  {bricks: []string{"n=a *n ! a>1", "n=b *n >0 b>0"}, want: stuck},
		"a rename over a file reached one of three": {bricks: []string{"n=a *n *x !", "n=b x=a", "n=b x=a"}, want: "n=b x=a"},
		"the same, with the third away":             {bricks: []string{"n=a *n *x >2 !", "n=b x=a *n *x >2 !", ""}, want: "n=b x=a"},
		"the same, and it has older notes":          {bricks: []string{"n=a *n *x >2 !", "n=b x=a *n *x >2 !", "*n *x"}, want: "n=b x=a"},
		"the same, with directories":                {bricks: []string{"n=A *n *x >2 !", "n=B x=A *n *x >2 !", ""}, want: "n=B x=A"},
		"a directory has a name on each":            {bricks: []string{"y=A", "n=A *n *x *y >0 !", "x=A *n *x *y >0 !"}, want: "n=A"},
		"a removal reached the only contents":       {bricks: []string{"*n >1 !", "", "n=a *n >1 ! a>1"}, arbiter: true, want: ""},
		"a removal reached the only new contents":   {bricks: []string{"*n !", "n=a", "n=a *n ! a>1"}, arbiter: true, want: ""},
		"a removal spared the contents":             {bricks: []string{"*n !", "n=a", "n=a *n !"}, arbiter: true, want: "n=a"},
		"a rename replaced the only contents": {
			bricks: []string{"n=a *n *x >1 !", "", "n=b x=a *n *x >1 ! a>1 b>1"}, arbiter: true, want: "n=a x=a",
		},
	} {
		all := parseReplicas(c.bricks...)
		places := []int{0, 1, 2, 3}[:len(all)]
		if c.silent {
			places = places[:2]
		}
		all.park(c.arbiter, places...)
		all.park(c.arbiter, places...)
		got := stuck
		if merged := all.merge(); merged != nil {
			got = merged.String()
		}
		require.Equal(t, c.want, got, what)
	}
}

// A client runs "mv a/x y; rmdir a" while the first of two replicas is away.
func TestADirectoryKeepsNoNameInAParentThatWasRemoved(t *testing.T) {
	dir, parent := uuid.New(), uuid.New()
	old, moved := wire.Name{Directory: parent, Base: []byte("x")}, wire.Name{Base: []byte("y")}
	y := notedName{
		Name: moved, noted: []bool{false, true}, ids: []uuid.UUID{{}, dir},
		marks: []wire.EntryChanges{{Links: 1}, {Links: 1, Dirty: true, Blames: []string{"0"}}},
	}
	x := notedName{Name: old, noted: []bool{false, false}, ids: []uuid.UUID{dir, {}}, marks: []wire.EntryChanges{{Links: 1}, {}}}
	l := replicaView{
		slots: []state.Slot{{Name: "0"}, {Name: "1"}}, replicas: 2, quorum: 2, disputed: []notedName{y}, elsewhere: []notedName{x},
		directories: map[uuid.UUID][]wire.Name{dir: {old, moved}}, copies: map[uuid.UUID][]wire.EntryChanges{dir: {{Links: 1}, {Links: 1}}},
	}
	require.Equal(t, moved, l.keptNames()[dir])
	require.Empty(t, l.stale())
}

// change is a create (no from), a removal (no to), a rename or a link.
type change struct {
	from, to string
	id       byte
	link     bool
}

func (c change) applyTo(names map[string]byte) bool {
	id, replaced := names[c.from], names[c.to]
	if c.from == "" {
		id = c.id
	}
	mayReplace := c.from != "" && !c.link && isDirectoryID(id) == isDirectoryID(replaced) && id != replaced
	if id == 0 || (replaced != 0 && !mayReplace) || (c.link && isDirectoryID(id)) {
		return false
	}
	if !c.link {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = id
	}
	return true
}

// carryOut sends a change to the bricks that a client reaches. It is cut short unless done is all of them.
func (all replicas) carryOut(c change, reached, done []int) (succeeded bool) {
	took := slices.DeleteFunc(slices.Clone(done), func(place int) bool { return !c.applyTo(all[place].names) })
	succeeded = len(done) == len(reached) && (len(took) > len(all)/2 || (2*len(took) == len(all) && slices.Contains(took, 0)))
	for _, place := range reached {
		r := all[place]
		r.marks.Dirty = r.marks.Dirty || !succeeded
		if len(took) < len(all) {
			r.noted[c.from], r.noted[c.to] = true, true
		}
		for other := range all {
			if succeeded && slices.Contains(took, place) && !slices.Contains(took, other) {
				r.marks.Blames = append(r.marks.Blames, fmt.Sprint(other))
			}
		}
	}
	return succeeded
}

// mayChange reports whether a client would send the change: its lookups heal a name if it
// reaches all bricks, and fail on one that leads to different files.
func (all replicas) mayChange(c change, reached []int) bool {
	return !slices.ContainsFunc([]string{c.from, c.to}, func(name string) bool {
		ids := compare.Column(reached, func(place int) byte { return all[place].names[name] })
		if len(reached) < len(all) {
			ids = slices.DeleteFunc(ids, func(id byte) bool { return id == 0 })
		}
		return len(ids) > 0 && quorum.Votes(ids, ids[0]) < len(ids)
	})
}

// Bricks are away in turn with no heal between, and the last change may be cut short.
func TestAMergeAfterParkingLosesNothingAndNearlyAlwaysEnds(t *testing.T) {
	const runs = 50_000
	unsettled := map[int][]uint64{}
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := parseReplicas(make([]string, []int{2, 3, 3, 3, 4}[seed%5])...)
		everyone := []int{0, 1, 2, 3}[:len(all)]
		before, after, story := map[string]byte{}, map[string]byte{}, []string{}
		var reached []int
		for step := range byte(12) {
			if step == 0 || random.IntN(4) == 0 {
				away := []int{random.IntN(4), random.IntN(4)}[:len(all)/2]
				// Half of the bricks will do only with the first.
				reached = slices.DeleteFunc(slices.Clone(everyone), func(place int) bool {
					return slices.Contains(away, place) && (place > 0 || len(all) == 3)
				})
			}
			name := func() string { return []string{"n", "x", "y", ""}[random.IntN(4)] }
			c := change{from: name(), to: name(), id: "aA"[random.IntN(2)] + step, link: random.IntN(5) == 0}
			if c.from == c.to || (c.link && (c.from == "" || c.to == "")) || !all.mayChange(c, reached) || !c.applyTo(after) {
				continue
			}
			done := reached
			if random.IntN(5) == 0 {
				done = []int{reached[random.IntN(len(reached))]}
			}
			story = append(story, fmt.Sprintf("%q to %q (%c, link %v) sent to %v, done on %v", c.from, c.to, c.id, c.link, reached, done))
			if !all.carryOut(c, reached, done) {
				break
			}
			before = maps.Clone(after)
		}
		if len(all) == 3 && random.IntN(2) == 0 {
			places := random.Perm(3)[:2]
			slices.Sort(places)
			story = append(story, fmt.Sprintf("only %v answer at first", places))
			all.park(false, places...)
		}
		for range 3 {
			all.park(false, everyone...)
		}
		merged, has := all.merge(), func(names map[string]byte, id byte) bool {
			return slices.Contains(slices.Collect(maps.Values(names)), id)
		}
		if merged == nil || slices.ContainsFunc([]string{"n", "x", "y"}, func(name string) bool {
			return merged.names[name] != before[name] && (before[name] == after[name] || merged.names[name] != after[name])
		}) {
			unsettled[len(all)] = append(unsettled[len(all)], seed)
		}
		for name, id := range before {
			lost := merged != nil && ((has(after, id) && !has(merged.names, id)) || (after[name] != 0 && merged.names[name] == 0))
			// A brick that nobody blames may be left as the only copy.
			for place, r := range all {
				blamed := slices.ContainsFunc(all, func(r *replica) bool { return slices.Contains(r.marks.Blames, fmt.Sprint(place)) })
				lost = lost || (!blamed && has(after, id) && !has(r.names, id))
			}
			require.False(t, lost, "seed %d loses %s:\n%s", seed, name, strings.Join(story, "\n"))
		}
	}
	// What is left is a split-brain or a name that returns, where the notes could mean two things.
	require.Empty(t, unsettled[2])
	require.LessOrEqual(t, len(unsettled[3]), runs*3/5/5000, "seeds %v", unsettled[3])
}
