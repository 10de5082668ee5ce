package files

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func after(ops ...Op) Listing {
	tree := Listing{}
	for _, op := range ops {
		tree = tree.After(op)
	}
	return tree
}

// sample has a file with two names, one of them in a directory, and another file.
func sample() Listing {
	return after(
		Op{Kind: Mkdir, Path: "d", Mode: 0o755, Seed: 1},
		Op{Kind: Create, Path: "d/f", Mode: 0o644, Length: 100, Seed: 2},
		Op{Kind: Link, Path: "d/f", To: "link"},
		Op{Kind: SetAttr, Path: "link", To: "user.0", Length: 4, Seed: 3},
		Op{Kind: Create, Path: "other", Mode: 0o644, Length: 50, Seed: 4})
}

// shown is a model as a mount would show it.
func shown(tree Listing) Listing {
	found := Listing{Root: {ID: "root", Dir: true}}
	for name, entry := range tree {
		for _, other := range tree {
			if other.ID == entry.ID && !entry.Dir {
				entry.Links++
			}
		}
		found[name] = entry
	}
	return found
}

func changed(l Listing, name string, change func(*Entry)) Listing {
	entry := l[name]
	entry.Data = slices.Clone(entry.Data)
	change(&entry)
	l = maps.Clone(l)
	l[name] = entry
	return l
}

func TestTheModelAgreesWithALocalFileSystem(t *testing.T) {
	if os.Geteuid() != 0 {
		require.NotEqual(t, "true", os.Getenv("CI"), "changing owners needs root")
		t.Skip("changing owners needs root")
	}
	defer unix.Umask(unix.Umask(0))
	root, random, met := t.TempDir(), rand.New(rand.NewPCG(1, 1)), map[Kind]bool{}
	var trees []Outcome
	for n := range 3 {
		tree := Listing{}
		for range 150 {
			op := tree.Choose(random, strconv.Itoa(n))
			found, err := Do(root, op)
			require.NoError(t, err, op)
			if op.Kind == Read {
				require.NoError(t, tree.CheckRead(op.Path, found))
			}
			require.NoError(t, Check(Walk(root), append(trees, tree.AfterFailed(op))), op)
			tree, met[op.Kind] = tree.After(op), true
		}
		trees = append(trees, Outcome{tree})
		require.NoError(t, Check(Walk(root), trees))
	}
	require.Len(t, met, len(Kinds()))
}

func TestEveryOperationThatWasSyncedMustHoldAndOneThatFailedNeedNot(t *testing.T) {
	before := sample()
	for _, c := range []struct {
		op   Op
		lost string
	}{
		{Op{Kind: Create, Path: "new", Length: 9, Seed: 9}, "new is missing"},
		{Op{Kind: Mkdir, Path: "new", Seed: 9}, "new is missing"},
		{Op{Kind: Overwrite, Path: "link", Offset: 10, Length: 5, Seed: 9}, "d/f has 5 wrong bytes, from offset 10 to 14"},
		{Op{Kind: Rewrite, Path: "other", Length: 5, Seed: 9}, "other has 50 bytes, and should have 5"},
		{Op{Kind: Append, Path: "other", Length: 5, Seed: 9}, "other has 50 bytes, and should have 55"},
		{Op{Kind: Truncate, Path: "other"}, "other has 50 bytes, and should have 0"},
		{Op{Kind: Rename, Path: "d", To: "e"}, "e/f is missing"},
		{Op{Kind: Rename, Path: "other", To: "link"}, "other exists, but was removed"},
		{Op{Kind: Link, Path: "other", To: "new"}, "new is missing"},
		{Op{Kind: Remove, Path: "link"}, "link exists, but was removed"},
		{Op{Kind: Chmod, Path: "d", Mode: 0o700}, "should be a directory of 0:0 with mode 700"},
		{Op{Kind: Chown, Path: "link", UID: 1, GID: 2}, "should be a file of 1:2"},
		{Op{Kind: SetAttr, Path: "link", To: "user.0", Length: 4, Seed: 9}, "d/f is a file"},
		{Op{Kind: RemoveAttr, Path: "link", To: "user.0"}, "attributes []"},
	} {
		next := before.After(c.op)
		require.NoError(t, Check(shown(next), []Outcome{{next}}), c.op)
		require.ErrorContains(t, Check(shown(before), []Outcome{{next}}), c.lost, c.op)
		require.NoError(t, Check(shown(before), []Outcome{before.AfterFailed(c.op)}), c.op)
		require.NoError(t, Check(shown(next), []Outcome{before.AfterFailed(c.op)}), c.op)
	}
	require.Equal(t, sample(), before)
}

func TestAFailedWriteMayLandInPartButChangesNothingElse(t *testing.T) {
	tree, write := sample(), Op{Kind: Overwrite, Path: "other", Offset: 40, Length: 30, Seed: 9}
	check := func(change func(*Entry)) error {
		return Check(changed(shown(tree.After(write)), "other", change), []Outcome{tree.AfterFailed(write)})
	}
	require.NoError(t, check(func(e *Entry) { e.Data = e.Data[:60]; e.Data[45], e.Data[55] = tree["other"].Data[45], 0 }))
	require.ErrorContains(t, check(func(e *Entry) { e.Data[39]++ }), "1 wrong bytes")
	require.ErrorContains(t, check(func(e *Entry) { e.Data[45] = 0 }), "1 wrong bytes")
	require.ErrorContains(t, check(func(e *Entry) { e.Data = e.Data[:49] }), "should have 50 to 70")
	require.ErrorContains(t, check(func(e *Entry) { e.Err = "I/O error" }), "cannot be read")
}

func TestAFailedRenameLosesNoFile(t *testing.T) {
	tree := sample()
	for _, rename := range []Op{{Kind: Rename, Path: "other", To: "new"}, {Kind: Rename, Path: "other", To: "link"}} {
		lost := tree.After(Op{Kind: Remove, Path: "other"})
		require.ErrorContains(t, Check(shown(lost), []Outcome{tree.AfterFailed(rename)}), "other is under neither")
		both := tree.After(Op{Kind: Link, Path: "other", To: rename.To})
		require.NoError(t, Check(shown(both), []Outcome{tree.AfterFailed(rename)}))
	}
}

func TestLinksMustBeCountedAndBeOneFile(t *testing.T) {
	trees := []Outcome{{sample()}}
	require.ErrorContains(t, Check(changed(shown(sample()), "other", func(e *Entry) { e.Links++ }), trees), "link count of 2, and 1 names")
	require.ErrorContains(t, Check(shown(changed(sample(), "link", func(e *Entry) { e.ID = "copy" })), trees), "not the same file")
}

func TestAReadMustFindWhatTheModelHas(t *testing.T) {
	tree := sample()
	require.NoError(t, tree.CheckRead("gone", Listing{}))
	require.ErrorContains(t, tree.CheckRead("gone", Listing{"gone": {}}), "was removed")
	require.ErrorContains(t, tree.CheckRead("other", Listing{}), "is missing")
	require.ErrorContains(t, tree.CheckRead("other", changed(tree, "other", func(e *Entry) { e.Data[0]++ })), "wrong bytes")
}

func TestBricksAreComparedInAllThatTheirRoleHolds(t *testing.T) {
	first, all := shown(sample()), []Role{Copy, Arbiter, Fragment}
	for what, c := range map[string]struct {
		change func(*Entry)
		roles  []Role
	}{
		"its id":            {func(e *Entry) { e.ID = "x" }, all},
		"its link count":    {func(e *Entry) { e.Links++ }, all},
		"of 7:0":            {func(e *Entry) { e.UID = 7 }, all},
		"of 0:7":            {func(e *Entry) { e.GID = 7 }, all},
		"mode 600":          {func(e *Entry) { e.Mode = 0o600 }, all},
		"[user.1=":          {func(e *Entry) { e.Attrs = map[string]string{"user.1": "x"} }, all},
		"its version":       {func(e *Entry) { e.Version = "01" }, all},
		"its recorded size": {func(e *Entry) { e.Size = "01" }, all},
		"cannot be read":    {func(e *Entry) { e.Err = "I/O error" }, all},
		"its length":        {func(e *Entry) { e.Data = nil }, []Role{Copy, Fragment}},
		"its contents":      {func(e *Entry) { e.Data[0]++ }, []Role{Copy}},
	} {
		for _, role := range all {
			if err := Compare(first, changed(first, "other", c.change), role); slices.Contains(c.roles, role) {
				require.ErrorContains(t, err, what)
			} else {
				require.NoError(t, err, what)
			}
		}
	}
	fewer := first.After(Op{Kind: Remove, Path: "other"})
	require.NoError(t, Compare(first, first, Copy))
	require.ErrorContains(t, Compare(first, fewer, Arbiter), "other is only on the first")
	require.ErrorContains(t, Compare(fewer, first, Arbiter), "other is missing from the first")
}
