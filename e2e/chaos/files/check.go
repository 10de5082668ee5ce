package files

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
)

// mostProblems bounds what one error lists.
const mostProblems = 20

// Check holds all that a mount shows against the outcomes of the volume's trees,
// no two of which share a name.
func Check(found Listing, trees []Outcome) error {
	var problems []string
	known := map[string]bool{}
	for _, tree := range trees {
		for _, name := range names(tree...) {
			known[name] = true
			problems = append(problems, tree.judge(name, found)...)
		}
		problems = append(problems, tree.judgeFiles(found)...)
	}
	links := map[string]uint64{}
	for _, entry := range found {
		links[entry.ID]++
	}
	for name, entry := range found {
		if !known[name] && (name != Root || entry.Err != "") {
			problems = append(problems, Outcome{}.judge(name, found)...)
		}
		if !entry.Dir && entry.Err == "" && entry.Links != links[entry.ID] {
			problems = append(problems, fmt.Sprintf("%s has a link count of %d, and %d names", name, entry.Links, links[entry.ID]))
		}
	}
	return summary(problems)
}

// CheckRead holds what a Read of name found against the model.
func (l Listing) CheckRead(name string, found Listing) error {
	return summary(Outcome{l}.judge(name, found))
}

// judge says how one name is as none of the states has it.
func (o Outcome) judge(name string, found Listing) []string {
	var allowed []Entry
	for _, state := range o {
		if entry, ok := state[name]; ok {
			allowed = append(allowed, entry)
		}
	}
	got, exists := found[name]
	switch {
	case !exists && len(allowed) == len(o):
		return []string{name + " is missing"}
	case !exists:
		return nil
	case got.Err != "":
		return []string{name + " cannot be read: " + got.Err}
	case len(allowed) == 0:
		return []string{name + " exists, but was removed or never made"}
	}
	var problem string
	for _, want := range allowed {
		versions := slices.DeleteFunc(slices.Clone(allowed), func(e Entry) bool { return e.ID != want.ID })
		if problem = unlikeAll(got, versions); problem == "" {
			return nil
		}
	}
	return []string{name + " " + problem}
}

// unlikeAll says how got is no mixture of the versions of one file.
func unlikeAll(got Entry, versions []Entry) string {
	if !slices.ContainsFunc(versions, func(v Entry) bool { return v.metadata() == got.metadata() }) {
		return fmt.Sprintf("is %s, and should be %s", got.metadata(), versions[len(versions)-1].metadata())
	}
	shortest, longest := len(versions[0].Data), 0
	for _, v := range versions {
		if bytes.Equal(v.Data, got.Data) {
			return ""
		}
		shortest, longest = min(shortest, len(v.Data)), max(longest, len(v.Data))
	}
	if len(got.Data) < shortest || len(got.Data) > longest {
		return fmt.Sprintf("has %d bytes, and should have %d to %d", len(got.Data), shortest, longest)
	}
	wrong, first, last := 0, len(got.Data), 0
	for i, b := range got.Data {
		// The pieces of a write can land in any order, and so leave a hole.
		hole := b == 0 && i >= shortest && len(versions[len(versions)-1].Data) > shortest
		if !hole && !slices.ContainsFunc(versions, func(v Entry) bool { return i < len(v.Data) && v.Data[i] == b }) {
			wrong, first, last = wrong+1, min(first, i), i
		}
	}
	if wrong > 0 {
		return fmt.Sprintf("has %d wrong bytes, from offset %d to %d of %d", wrong, first, last, len(got.Data))
	}
	return ""
}

// judgeFiles requires that a file which is in every state has kept one of its
// names, and that the names which it has in every state lead to one inode.
func (o Outcome) judgeFiles(found Listing) (problems []string) {
	inodes := map[string]string{}
	for _, name := range names(o[0]) {
		want := o[0][name]
		lasts, kept, certain := true, false, true
		for _, state := range o {
			own := slices.DeleteFunc(names(state), func(other string) bool { return state[other].ID != want.ID })
			lasts, certain = lasts && len(own) > 0, certain && slices.Contains(own, name)
			kept = kept || slices.ContainsFunc(own, func(other string) bool {
				got, ok := found[other]
				return ok && (certain || got.Err != "" || o.couldBe(want.ID, other, got))
			})
		}
		if lasts && !kept && !certain {
			problems = append(problems, name+" is under neither its old name nor its new one")
		}
		if got, ok := found[name]; ok && certain && got.Err == "" {
			if inode, seen := inodes[want.ID]; seen && inode != got.ID {
				problems = append(problems, name+" is not the same file as its other links")
			}
			inodes[want.ID] = got.ID
		}
	}
	return problems
}

// couldBe reports whether got, found under name, passes for the file with that id.
func (o Outcome) couldBe(id, name string, got Entry) bool {
	return slices.ContainsFunc(o, func(state Listing) bool { return state[name].ID == id && unlikeAll(got, []Entry{state[name]}) == "" })
}

func (e Entry) metadata() string {
	kind := "a file"
	if e.Dir {
		kind = "a directory"
	}
	var attrs []string
	for _, name := range slices.Sorted(maps.Keys(e.Attrs)) {
		attrs = append(attrs, fmt.Sprintf("%s=%08x", name, crc32.ChecksumIEEE([]byte(e.Attrs[name]))))
	}
	return fmt.Sprintf("%s of %d:%d with mode %o and attributes %v", kind, e.UID, e.GID, e.Mode, attrs)
}

// names returns the paths that any of the listings has, sorted.
func names(listings ...Listing) []string {
	var all []string
	for _, l := range listings {
		all = slices.AppendSeq(all, maps.Keys(l))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func summary(problems []string) error {
	slices.Sort(problems)
	var errs []error
	for _, problem := range problems[:min(len(problems), mostProblems)] {
		errs = append(errs, errors.New(problem))
	}
	if len(problems) > mostProblems {
		errs = append(errs, fmt.Errorf("and %d more", len(problems)-mostProblems))
	}
	return errors.Join(errs...)
}
