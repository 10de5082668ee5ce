package option

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Allow says which levels of option a request may set, beside the basic one.
type Allow struct{ Advanced, Experimental, Deprecated bool }

func (a Allow) check(name string, level xlator.Level) error {
	if (level == xlator.Advanced && !a.Advanced) || (level == xlator.Experimental && !a.Experimental) ||
		(level == xlator.Deprecated && !a.Deprecated) {
		return fmt.Errorf(`option %s is %s; to set it, add "allow-%[2]s-options": true, which is --%[2]s in glustercli volume set`,
			name, strings.ToLower(levelName(level)))
	}
	return nil
}

// Pool is what a change of options needs to know of the pool.
type Pool interface {
	OptionGroups() []state.OptionGroup
	Peers() []state.Peer
	Policy() state.Policy
}

// assignment is a value for one option, under the name by which it was asked for.
// An empty value asks for the default.
type assignment struct {
	target
	name, value string
	// grouped is set if name is that of a group.
	grouped bool
}

// label names the option in a note.
func (a assignment) label() string {
	switch {
	case !a.grouped:
		return a.name
	case len(a.stockNames) > 0:
		return a.stockNames[0]
	}
	return a.key.String()
}

// assignments reads the options of a group, which belongs to no volume.
func (c *Catalog) assignments(values map[string]string, allow Allow) ([]assignment, error) {
	var assignments []assignment
	for _, name := range slices.Sorted(maps.Keys(values)) {
		targets, err := c.resolve(name)
		if err != nil {
			return nil, err
		}
		for _, t := range targets {
			a, err := t.assign(name, bare(values[name]))
			if err == nil {
				err = allow.check(name, t.Level)
			}
			if err != nil {
				return nil, err
			}
			assignments = append(assignments, a)
		}
	}
	return assignments, nil
}

func (t target) assign(name, text string) (assignment, error) {
	value, err := t.normalise(text)
	if err != nil {
		err = fmt.Errorf("option %s cannot be %.100q; it takes %w", name, text, err)
	}
	return assignment{target: t, name: name, value: value}, err
}

// assignmentsFor reads one option of a request for v. It returns no assignment for a value
// that cannot be set and is true of the volume anyway.
func (w view) assignmentsFor(pool Pool, v state.Volume, name, text string, allow Allow, groups []string) ([]assignment, error) {
	targets, err := w.catalog.resolve(name, groups...)
	if refused := (notOffered{}); errors.As(err, &refused) {
		switch fixed := w.fixed(pool, v, refused.spelling); {
		case holds(refused.spelling, fixed, text):
			return nil, nil
		case fixed != "":
			return nil, fmt.Errorf("option %.100q cannot be %.100q: %s. Leave it out, or give %s", name, text, refused.reason, fixed)
		}
		return nil, fmt.Errorf("%w. Leave it out", err)
	} else if err != nil {
		return nil, err
	}
	var assignments []assignment
	for _, t := range targets {
		asked, err := t.assign(name, text)
		switch {
		case text == unset, err != nil && text != "" && strings.EqualFold(text, w.defaultOf(t.key)):
			// Some defaults cannot be spelt out.
			asked.value, err = "", nil
		case err == nil && asked.value != w.value(t.key):
			err = allow.check(name, t.Level)
		}
		if err != nil {
			return nil, err
		}
		assignments = append(assignments, asked)
	}
	return assignments, nil
}

// merge returns the assignments by key, unless two disagree.
func merge(assignments []assignment) (map[string]string, error) {
	values, by := map[string]string{}, map[string]string{}
	for _, a := range assignments {
		key := a.key.String()
		if earlier, ok := values[key]; ok && earlier != a.value {
			return nil, fmt.Errorf("%s and %s give %s different values; send one of them", by[key], a.name, key)
		}
		values[key], by[key] = a.value, a.name
	}
	return values, nil
}

// Outcome is what a request does to a volume's options.
type Outcome struct {
	Options map[string]string
	// Notes say which values changed nothing, act only later, or give up a protection.
	Notes []string
}

// maxRefusals bounds the message about a request with many bad options.
const maxRefusals = 10

// refusals makes one error of all, so that a pasted list is mended in one go.
func refusals(all []string) error {
	if more := len(all) - maxRefusals; more > 0 {
		all = append(all[:maxRefusals], fmt.Sprintf("%d more cannot be set", more))
	}
	return errors.New(strings.Join(all, ". Also, "))
}

// Set returns the options that a volume has once values are set on it. A name
// is that of an option or of a group, and an option wins over a group.
func (c *Catalog) Set(pool Pool, v state.Volume, values map[string]string, allow Allow) (Outcome, error) {
	if len(values) == 0 {
		return Outcome{}, errors.New(`field "options" is empty; give at least one`)
	}
	groups := c.Groups(pool.OptionGroups())
	grouped, rest, notes, err := c.expand(groups, values)
	if err != nil {
		return Outcome{}, err
	}
	before, err := c.viewOf(v)
	if err != nil {
		return Outcome{}, err
	}
	var named []assignment
	var refused, already []string
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		assignments, err := before.assignmentsFor(pool, v, name, bare(rest[name]), allow, groupNames(groups))
		if err != nil {
			refused = append(refused, err.Error())
		} else if len(assignments) == 0 {
			already = append(already, name+" "+bare(rest[name]))
		}
		named = append(named, assignments...)
	}
	if len(refused) > 0 {
		return Outcome{}, refusals(refused)
	}
	grouped = slices.DeleteFunc(grouped, func(g assignment) bool {
		return (g.value == "" && permanent(v, g.target)) || slices.ContainsFunc(named, func(n assignment) bool { return n.key == g.key })
	})
	assignments, onIdle, err := before.effective(v, slices.Concat(grouped, named))
	if err != nil {
		return Outcome{}, err
	}
	after, err := with(v, assignments)
	if err == nil {
		err = c.check(pool, v, after)
	}
	if err != nil {
		return Outcome{}, err
	}
	onValues, err := c.notesOn(pool, v, after, assignments)
	return Outcome{Options: after.Options, Notes: slices.Concat(about(already, "true already, so not stored"), notes, onIdle, onValues)}, err
}

// effective drops the assignments that no translator would take, and says so in notes. One
// that is asked for by name is kept if its translator can still be turned on, and is
// otherwise refused, unless it only spells out the default.
func (w view) effective(v state.Volume, assignments []assignment) (kept []assignment, notes []string, err error) {
	// Which options have a translator to take them shows only once all are set.
	trial, err := with(v, assignments)
	if err != nil {
		return nil, nil, err
	}
	outline, err := volfile.OutlineOf(trial)
	if err != nil {
		return nil, nil, err
	}
	idle := func(x assignment) bool { return x.value != "" && !x.key.Toggles() && !outline.Has(x.key) }
	var skipped, refused []string
	for _, x := range assignments {
		switch {
		case !idle(x):
			kept = append(kept, x)
		case !x.grouped && slices.ContainsFunc(assignments, func(other assignment) bool { return other.name == x.name && !idle(other) }):
		case !x.grouped && switchFor(x.key.Kind) != "":
			kept, notes = append(kept, x), append(notes, fmt.Sprintf("%s has no effect until %s is on", x.name, switchFor(x.key.Kind)))
		case x.grouped, x.value == w.defaultOf(x.key):
			skipped = append(skipped, x.label())
		default:
			refused = append(refused,
				fmt.Sprintf("option %s would have no effect: a volume of this type has no translator %s. Leave it out", x.name, x.key.Kind))
		}
	}
	if len(refused) > 0 {
		return nil, nil, refusals(slices.Compact(refused))
	}
	return kept, append(notes, about(skipped, "skipped, since the volume runs no translator for them")...), nil
}

// expand splits values into the assignments of the groups among them, and the rest.
func (c *Catalog) expand(
	groups []state.OptionGroup, values map[string]string,
) (assignments []assignment, rest map[string]string, notes []string, err error) {
	rest = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		group, isGroup := findGroup(groups, name)
		on, isBool := spell.Bool(values[name])
		err := unusable(name)
		switch {
		case err != nil:
		case strings.EqualFold(name, stockGroupKey):
			group, err = stockGroup(groups, bare(values[name]))
			on, notes = true, unlikeStock(group.Name)
		case !isGroup:
			rest[name] = values[name]
			continue
		case !isBool:
			err = fmt.Errorf("group %s cannot be %.100q; it takes on or off", name, values[name])
		}
		if err != nil {
			return nil, nil, nil, err
		}
		members, err := c.members(group, on)
		if err != nil {
			return nil, nil, nil, err
		}
		assignments = append(assignments, members...)
	}
	return assignments, rest, notes, nil
}

// with returns a copy of v in which the assignments are met.
func with(v state.Volume, assignments []assignment) (state.Volume, error) {
	values, err := merge(assignments)
	options := map[string]string{}
	maps.Copy(options, v.Options)
	maps.Copy(options, values)
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	v.Options = options
	return v, err
}

// switchFor names the option that turns a translator on, or returns "".
func switchFor(kind string) string {
	switch {
	case volfile.Toggle(kind).Toggles():
		return kind
	case kind == "features/utime":
		return "features.ctime"
	}
	return ""
}

// permanent reports whether an option must keep the value that it has.
func permanent(v state.Volume, t target) bool {
	return t.NeverReset || (t.key.String() == shardKey && holdsShards(v))
}

// Reset returns the options that a volume has once those with the given names,
// of options or groups, are back at their defaults.
func (c *Catalog) Reset(pool Pool, v state.Volume, names []string, force bool) (map[string]string, error) {
	groups := c.Groups(pool.OptionGroups())
	after, _ := with(v, nil) // no assignments cannot disagree
	for _, name := range names {
		keys, err := c.resettable(groups, v, name, force)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			delete(after.Options, key)
		}
	}
	return after.Options, c.check(pool, v, after)
}

// resettable lists the keys that a reset of one name drops.
func (c *Catalog) resettable(groups []state.OptionGroup, v state.Volume, name string, force bool) ([]string, error) {
	if err := unusable(name); err != nil {
		return nil, err
	}
	if group, ok := findGroup(groups, name); ok {
		return c.droppedByReset(v, group.Options, force), nil
	}
	targets, err := c.resolve(name, groupNames(groups)...)
	if _, stored := v.Options[name]; err != nil && stored {
		// Another release of GlusterFS offered it.
		return []string{name}, nil
	} else if err != nil {
		return nil, err
	}
	var keys []string
	shown := Shown(v)
	for _, t := range targets {
		switch _, ok := shown[t.key.String()]; {
		case !ok:
		case t.NeverReset:
			return nil, fmt.Errorf("GlusterFS does not allow option %s to be reset", name)
		case t.NeedsForce && !force:
			return nil, fmt.Errorf(`GlusterFS asks for care in resetting option %s; add "force": true`, name)
		default:
			keys = append(keys, t.key.String())
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("option %s is not set on volume %s", name, v.Name)
	}
	return keys, nil
}

// ResetAll is Reset for every option that may be reset.
func (c *Catalog) ResetAll(pool Pool, v state.Volume, force bool) (map[string]string, error) {
	return c.Reset(pool, v, c.droppedByReset(v, v.Options, force), force)
}

// droppedByReset lists those keys of options that a wholesale reset drops.
func (c *Catalog) droppedByReset(v state.Volume, options map[string]string, force bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(options)), func(key string) bool {
		targets, _ := c.resolve(key) // one that is no longer known can go
		return slices.ContainsFunc(targets, func(t target) bool { return permanent(v, t) || (t.NeedsForce && !force) })
	})
}
