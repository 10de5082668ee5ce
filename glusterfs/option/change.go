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

// wish is a value for one option, under the name by which it was asked for.
// An empty value asks for the default.
type wish struct {
	target
	name, value string
}

func (c *Catalog) wishes(values map[string]string, allow Allow, groups []state.OptionGroup) ([]wish, error) {
	var wishes []wish
	for _, name := range slices.Sorted(maps.Keys(values)) {
		targets, err := c.resolve(name, groupNames(groups)...)
		if err != nil {
			return nil, err
		}
		for _, t := range targets {
			value, err := t.normalise(values[name])
			if err != nil {
				return nil, fmt.Errorf("option %s cannot be %.100q; it takes %w", name, values[name], err)
			}
			if err := allow.check(name, t.Level); err != nil {
				return nil, err
			}
			wishes = append(wishes, wish{target: t, name: name, value: value})
		}
	}
	return wishes, nil
}

// merge returns the wishes by key, unless two disagree.
func merge(wishes []wish) (map[string]string, error) {
	values, by := map[string]string{}, map[string]string{}
	for _, w := range wishes {
		key := w.key.String()
		if earlier, ok := values[key]; ok && earlier != w.value {
			return nil, fmt.Errorf("%s and %s give %s different values; send one of them", by[key], w.name, key)
		}
		values[key], by[key] = w.value, w.name
	}
	return values, nil
}

// Set returns the options that a volume has once values are set on it. A name
// is that of an option or of a group, and an option wins over a group.
func (c *Catalog) Set(pool Pool, v state.Volume, values map[string]string, allow Allow) (map[string]string, error) {
	if len(values) == 0 {
		return nil, errors.New(`field "options" is empty; give at least one`)
	}
	groups := c.Groups(pool.OptionGroups())
	grouped, rest, err := c.expand(groups, values)
	if err != nil {
		return nil, err
	}
	named, err := c.wishes(rest, allow, groups)
	if err != nil {
		return nil, err
	}
	grouped = slices.DeleteFunc(grouped, func(g wish) bool {
		return (g.value == "" && permanent(v, g.target)) || slices.ContainsFunc(named, func(n wish) bool { return n.key == g.key })
	})
	wishes := slices.Concat(grouped, named)
	// Which options have a translator to take them shows only once all are set.
	trial, err := with(v, wishes)
	if err != nil {
		return nil, err
	}
	outline, err := volfile.OutlineOf(trial)
	if err != nil {
		return nil, err
	}
	idle := func(w wish) bool { return w.value != "" && !w.key.Toggles() && !outline.Has(w.key) }
	for _, w := range named {
		if !slices.ContainsFunc(named, func(other wish) bool { return other.name == w.name && !idle(other) }) {
			return nil, fmt.Errorf("option %s would have no effect: %s", w.name, whyIdle(w.key))
		}
	}
	after, err := with(v, slices.DeleteFunc(wishes, idle))
	if err != nil {
		return nil, err
	}
	return after.Options, c.check(pool, v, after)
}

// expand splits values into the wishes of the groups among them, and the rest.
func (c *Catalog) expand(groups []state.OptionGroup, values map[string]string) ([]wish, map[string]string, error) {
	var wishes []wish
	rest := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		group, isGroup := findGroup(groups, name)
		on, isBool := spell.Bool(values[name])
		err := unusable(name)
		switch {
		case err != nil:
		case name == stockGroupKey:
			group, err = stockGroup(groups, values[name])
			on = true
		case !isGroup:
			rest[name] = values[name]
			continue
		case !isBool:
			err = fmt.Errorf("group %s cannot be %.100q; it takes on or off", name, values[name])
		}
		if err != nil {
			return nil, nil, err
		}
		members, err := c.members(group, on)
		if err != nil {
			return nil, nil, err
		}
		wishes = append(wishes, members...)
	}
	return wishes, rest, nil
}

// with returns a copy of v in which the wishes are met.
func with(v state.Volume, wishes []wish) (state.Volume, error) {
	values, err := merge(wishes)
	options := map[string]string{}
	maps.Copy(options, v.Options)
	maps.Copy(options, values)
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	v.Options = options
	return v, err
}

func whyIdle(k volfile.Key) string {
	switch toggle := volfile.Toggle(k.Kind); {
	case toggle.Toggles():
		return fmt.Sprintf("the translator %s is off; set %[1]s to on as well", k.Kind)
	case k.Kind == "features/utime":
		return "features.ctime is off"
	}
	return fmt.Sprintf("a volume of this type has no translator %s", k.Kind)
}

// permanent reports whether an option must keep the value that it has.
func permanent(v state.Volume, t target) bool {
	return t.NeverReset || (t.key.String() == shardKey && holdsShards(v))
}

// Reset returns the options that a volume has once those with the given names,
// of options or groups, are back at their defaults.
func (c *Catalog) Reset(pool Pool, v state.Volume, names []string, force bool) (map[string]string, error) {
	groups := c.Groups(pool.OptionGroups())
	after, _ := with(v, nil) // no wishes cannot disagree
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
		return c.loose(v, group.Options, force), nil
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
	return c.Reset(pool, v, c.loose(v, v.Options, force), force)
}

// loose lists those keys of options that a wholesale reset drops.
func (c *Catalog) loose(v state.Volume, options map[string]string, force bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(options)), func(key string) bool {
		targets, _ := c.resolve(key) // one that is no longer known can go
		return slices.ContainsFunc(targets, func(t target) bool { return permanent(v, t) || (t.NeedsForce && !force) })
	})
}
