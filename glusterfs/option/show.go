package option

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Setting is an option as one volume has it.
type Setting struct {
	Key string
	// Default is the pool's choice where it makes one, and else GlusterFS's.
	Value, Default string
	Modified       bool
	// Level is Basic, Advanced, Experimental or Deprecated.
	Level       string
	Description string
	StockNames  []string
}

// Shown returns the options that a volume lists: those that were set, over its
// default profile. It needs no catalog.
func Shown(v state.Volume) map[string]string {
	shown := volfile.Profile(v)
	maps.Copy(shown, v.Options)
	return shown
}

func levelName(level xlator.Level) string {
	return [...]string{
		xlator.Advanced: "Advanced", xlator.Basic: "Basic", xlator.Experimental: "Experimental", xlator.Deprecated: "Deprecated",
	}[level]
}

// view tells the value of any option of one volume.
type view struct {
	catalog *Catalog
	options map[string]string
	// defaults is the outline that the volume would have with no options.
	defaults volfile.Outline
}

func (c *Catalog) viewOf(v state.Volume) (view, error) {
	options := v.Options
	v.Options = nil
	defaults, err := volfile.OutlineOf(v)
	return view{catalog: c, options: options, defaults: defaults}, err
}

func general(k volfile.Key) volfile.Key {
	k.Graph = ""
	return k
}

func (w view) value(k volfile.Key) string {
	return cmp.Or(w.options[k.String()], w.options[general(k).String()], w.defaultOf(k))
}

func (w view) defaultOf(k volfile.Key) string {
	e := w.catalog.options[general(k)]
	if e == nil {
		return ""
	}
	value := cmp.Or(w.defaults.Value(k), e.Default)
	if value == "" && e.Type == xlator.Bool {
		return volfile.Off
	}
	if normal, err := e.normalise(value); err == nil {
		return normal
	}
	return value
}

func (w view) setting(t target) Setting {
	return Setting{
		Key: t.key.String(), Value: w.value(t.key), Default: w.defaultOf(t.key),
		Modified: w.options[t.key.String()] != "" || w.options[t.entry.key.String()] != "",
		Level:    levelName(t.Level), Description: strings.Join(strings.Fields(t.Description), " "), StockNames: t.stockNames,
	}
}

// List returns every offered option, and then those set for one graph alone.
func (c *Catalog) List(v state.Volume) ([]Setting, error) {
	w, err := c.viewOf(v)
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for _, e := range c.offered() {
		settings = append(settings, w.setting(target{entry: e, key: e.key}))
	}
	for _, text := range slices.Sorted(maps.Keys(v.Options)) {
		if k := volfile.ParseKey(text); k.Graph != "" && c.options[general(k)] != nil {
			settings = append(settings, w.setting(target{entry: c.options[general(k)], key: k}))
		}
	}
	return settings, nil
}

// Get returns one option. Of several that share the name, it prefers one whose
// translator the volume has. One that is not offered is shown if its value is known.
func (c *Catalog) Get(pool Pool, v state.Volume, name string) (Setting, error) {
	w, err := c.viewOf(v)
	if err != nil {
		return Setting{}, err
	}
	targets, err := c.resolve(name)
	if refused := (notOffered{}); errors.As(err, &refused) {
		if value := w.fixed(pool, v, refused.spelling); value != "" {
			return Setting{
				Key: refused.spelling, Value: value, Default: value, Level: levelName(xlator.Advanced),
				Description: "It cannot be changed here: " + refused.reason + ".",
			}, nil
		}
	}
	if err != nil {
		return Setting{}, err
	}
	outline, err := volfile.OutlineOf(v)
	if err != nil {
		return Setting{}, err
	}
	return w.setting(targets[max(0, slices.IndexFunc(targets, func(t target) bool { return outline.Has(t.key) }))]), nil
}
