// Package option knows which volume options the installed GlusterFS has, which
// of them the pool offers, and what a request does to a volume's options. Only
// Installed does I/O. Any other error is the request's fault, and says so in
// words for its sender.
package option

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
)

const (
	stockLibrary  = "mgmt/glusterd.so"
	socketLibrary = "../rpc-transport/socket.so"
)

// Installed reads the catalog when it is first needed, and again after
// GlusterFS was upgraded. Its zero value is ready, and safe for concurrent use.
type Installed struct {
	mu      sync.Mutex
	catalog *Catalog
	// library is a library that was read, and seen is how it was then.
	library string
	seen    os.FileInfo
}

// Catalog returns the options of the GlusterFS that is installed now.
func (i *Installed) Catalog(ctx context.Context) (*Catalog, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if now, err := os.Stat(i.library); err == nil && os.SameFile(now, i.seen) && now.ModTime().Equal(i.seen.ModTime()) {
		return i.catalog, nil
	}
	dir, err := install.TranslatorDir(ctx)
	if err != nil {
		return nil, err
	}
	library := filepath.Join(dir, stockLibrary)
	seen, err := os.Stat(library)
	var catalog *Catalog
	if err == nil {
		catalog, err = load(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot learn which options the installed GlusterFS has: %w", err)
	}
	i.catalog, i.library, i.seen = catalog, library, seen
	return catalog, nil
}

// Catalog is the options of one GlusterFS. It never changes.
type Catalog struct {
	// options is keyed by the keys that have no graph.
	options map[volfile.Key]*entry
	// names holds every accepted spelling, in lower case.
	names map[string][]*entry
	// foreign holds the reason for each stock name that leads to no entry.
	foreign map[string]string
	// short holds the stock names that end, after their first dot, in each word.
	short map[string][]string
	// memory is this machine's, in bytes.
	memory uint64
}

// entry is one option of one translator.
type entry struct {
	xlator.Option
	key        volfile.Key
	stockNames []string
	// refusal is why the pool does not offer the option, or empty.
	refusal string
}

func load(dir string) (*Catalog, error) {
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return nil, fmt.Errorf("read the size of memory: %w", err)
	}
	c := &Catalog{
		options: map[volfile.Key]*entry{}, names: map[string][]*entry{}, foreign: map[string]string{},
		short:  map[string][]string{},
		memory: machine.Totalram * uint64(machine.Unit),
	}
	layout, err := xlator.LayoutIn(dir)
	if err != nil {
		return nil, err
	}
	socket, err := layout.Read(filepath.Join(dir, socketLibrary))
	if err != nil {
		return nil, err
	}
	for _, kind := range volfile.Kinds() {
		table, err := layout.Read(filepath.Join(dir, kind+".so"))
		if err != nil {
			return nil, err
		}
		if toggle := volfile.Toggle(kind); toggle.Toggles() {
			c.add(kind, xlator.Option{
				Keys: []string{toggle.Name}, Type: xlator.Bool, Settable: true,
				Description: "Whether clients run the translator " + kind + ".",
			})
		}
		if strings.HasPrefix(kind, "protocol/") {
			// These pass their options on to their sockets.
			table = append(table, socket...)
		}
		for _, o := range table {
			c.add(kind, o)
		}
	}
	stock, err := xlator.ReadStockNames(filepath.Join(dir, stockLibrary))
	if err != nil {
		return nil, err
	}
	c.addStock(stock)
	for _, e := range c.options {
		e.refusal = refusal(e)
		narrow(e)
		if slices.ContainsFunc(e.stockNames, func(name string) bool { return slices.Contains(everyday(), name) }) {
			e.Level = xlator.Basic
		}
	}
	return c, nil
}

// add keeps the first option of each name.
func (c *Catalog) add(kind string, o xlator.Option) {
	names := slices.DeleteFunc(slices.Clone(o.Keys), func(name string) bool { return strings.Contains(name, "*") })
	if len(names) == 0 {
		return
	}
	e := &entry{Option: o, key: volfile.Key{Kind: kind, Name: names[0]}}
	if c.options[e.key] != nil {
		return
	}
	c.options[e.key] = e
	for _, translator := range spellings(kind) {
		for _, name := range names {
			if spelling := strings.ToLower(translator + "." + name); c.names[spelling] == nil {
				c.names[spelling] = []*entry{e}
			}
		}
		if e.key == volfile.Toggle(kind) {
			c.names[translator] = []*entry{e}
		}
	}
}

// spellings lists the names of a translator.
func spellings(kind string) []string {
	category, name := path.Split(kind)
	all := []string{kind, name}
	others := map[string]string{"replicate": "afr", "disperse": "ec", "distribute": "dht", "md-cache": "stat-prefetch"}
	if other, ok := others[name]; ok {
		all = append(all, category+other, other)
	}
	return all
}

func (c *Catalog) addStock(stock []xlator.StockName) {
	// glusterd's code, not its table, has this name serve both kinds.
	stock = append(stock, xlator.StockName{Name: "cluster.self-heal-daemon", Kind: "cluster/disperse", Option: "self-heal-daemon"})
	found := map[string][]*entry{}
	for _, s := range stock {
		name := strings.ToLower(s.Name)
		if _, word, _ := strings.Cut(name, "."); !strings.Contains(word, ".") && !slices.Contains(c.short[word], name) {
			c.short[word] = append(c.short[word], name)
		}
		e := c.stockEntry(s)
		switch {
		case e == nil:
			c.foreign[name] = foreignReason(s)
		case !slices.Contains(found[name], e):
			found[name], e.stockNames = append(found[name], e), append(e.stockNames, s.Name)
		}
	}
	maps.Copy(c.names, found)
}

func (c *Catalog) stockEntry(s xlator.StockName) *entry {
	candidates := []string{s.Option}
	switch {
	case strings.HasPrefix(s.Name, "performance.nfs."):
		return nil
	case s.Option == "!perf":
		candidates = []string{path.Base(s.Kind)}
	case strings.HasPrefix(s.Option, "!"):
		_, last, _ := strings.Cut(s.Name, ".")
		candidates = []string{s.Name, last}
	}
	for _, name := range candidates {
		if found := c.names[strings.ToLower(s.Kind+"."+name)]; found != nil {
			return found[0]
		}
	}
	return nil
}

// offered lists the options that can be set, by key.
func (c *Catalog) offered() []*entry {
	all := slices.DeleteFunc(slices.Collect(maps.Values(c.options)), func(e *entry) bool { return e.refusal != "" })
	slices.SortFunc(all, func(a, b *entry) int { return strings.Compare(a.key.String(), b.key.String()) })
	return all
}
