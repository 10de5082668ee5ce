package xlator

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
)

// Layout is where a release of GlusterFS keeps the fields that have moved
// between releases, in xlator_api_t and volume_option_t on 64-bit machines.
type Layout struct{ apiOptions, atValidate, atFlags uint64 }

func layouts() []Layout {
	return []Layout{
		{apiOptions: 32, atValidate: 584, atFlags: 620}, // up to release 10
		{apiOptions: 24, atValidate: 36, atFlags: 616},  // release 11
	}
}

// knownOptions holds, by translator, an option that every release so far defines
// alike. Between them they differ from zero in each field that is read.
func knownOptions() map[string]Option {
	return map[string]Option{
		"performance/write-behind": {
			Keys: []string{"cache-size", "window-size"}, Type: Size, Min: 512 << 10, Max: 1 << 30, HasMin: true, HasMax: true,
			Default: "1MB", Settable: true,
		},
		"cluster/replicate": {
			Keys: []string{"background-self-heal-count"}, Type: Int, Max: 256, HasMin: true, Default: "8", Settable: true,
		},
		"performance/io-threads": {
			Keys: []string{"enable-least-priority"}, Type: Bool, Default: "on", Settable: true,
		},
	}
}

// LayoutIn finds the layout of the translators in a directory. Entries have the
// same size in all layouts, so a wrong one would read wrong ranges and flags with
// no error. It therefore takes only one that reads known options as they are.
func LayoutIn(dir string) (Layout, error) {
	fitting := layouts()
	for kind, known := range knownOptions() {
		m, err := readImage(filepath.Join(dir, kind+".so"))
		if err != nil {
			return Layout{}, err
		}
		fitting = slices.DeleteFunc(fitting, func(l Layout) bool { return !l.finds(m, known) })
	}
	if len(fitting) != 1 {
		return Layout{}, fmt.Errorf("%w in %s: install GlusterFS 10.3 or 11.1, or a Bricklayer that knows this release", errUnknownLayout, dir)
	}
	return fitting[0], nil
}

var errUnknownLayout = errors.New("the option tables have a layout that this version does not know")

func (l Layout) finds(m *image, known Option) bool {
	m.err = nil
	options, err := l.parse(m)
	return err == nil && slices.ContainsFunc(options, func(o Option) bool {
		o.Description = ""
		return reflect.DeepEqual(o, known)
	})
}
