package option

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	defaultProfiles = "profile.default."
	// stockGroupKey is how stock GlusterFS applies a group: its value is the name.
	stockGroupKey = "group"
	maxGroupText  = 1024
	// uncachedMount turns off the kernel's caches, which no volfile can.
	uncachedMount = "-o direct-io-mode=enable,attribute-timeout=0,entry-timeout=0"
)

func builtIn() []state.OptionGroup {
	const (
		noReadCaches = "quick-read=off read-ahead=off io-cache=off "
		threads      = "client.event-threads=4 server.event-threads=4 "
		invalidation = "upcall.cache-invalidation=on upcall.cache-invalidation-timeout=600 server.inode-lru-limit=200000 "
		metadata     = invalidation + "md-cache=on md-cache.cache-invalidation=on md-cache.md-cache-timeout=600 "
		negative     = "nl-cache=on nl-cache.nl-cache-timeout=600 "
		images       = noReadCaches + "shard=on io-threads=on write-behind.strict-O_DIRECT=on client.filter-O_DIRECT=off " +
			"io-threads.low-prio-threads=32 distribute.lookup-optimize=off replicate.eager-lock=on replicate.quorum-type=auto " +
			"replicate.data-self-heal-algorithm=full replicate.locking-scheme=granular replicate.shd-max-threads=8 " +
			"replicate.shd-wait-qlength=10000 replicate.choose-local=off "
		samba = metadata + negative + "md-cache.cache-samba-metadata=on readdir-ahead=on write-behind=off "
		large = threads + "io-threads=on distribute.lookup-optimize=on "
	)
	var groups []state.OptionGroup
	for _, g := range [][3]string{
		{"FUSE-large-file-EC", "Large files on a dispersed volume, through FUSE mounts", large},
		{"FUSE-small-file", "Many small files, through FUSE mounts", metadata + threads + "distribute.lookup-optimize=on"},
		{"SMB-large-file-EC", "Large files on a dispersed volume, through Samba", samba + large},
		{"SMB-small-file", "Many small files, through Samba", samba + threads},
		{"db", "Databases, which cache for themselves. Mount with " + uncachedMount, noReadCaches + threads + "open-behind=off " +
			"write-behind=off md-cache=off readdir-ahead=off io-threads=on"},
		{"distributed-virt", "Disk images on a volume without replicas. Turns sharding on, for good", noReadCaches + threads +
			"shard=on io-threads=on client.filter-O_DIRECT=on io-threads.low-prio-threads=32 distribute.lookup-optimize=off"},
		{"gluster-block", "Files that back block devices. Turns sharding on, for good", images + "md-cache=off open-behind=off " +
			"readdir-ahead=off io-threads.thread-count=32 io-threads.high-prio-threads=32 io-threads.normal-prio-threads=32 " +
			"io-threads.least-prio-threads=4 client.event-threads=8 server.event-threads=8"},
		{"metadata-cache", "Clients keep metadata until a brick says that it changed", metadata},
		{"nl-cache", "Clients remember which names do not exist", invalidation + negative},
		{"test", "A harmless group with which to try groups out", "replicate.eager-lock=on posix.gfid2path=on"},
		{"virt", "Disk images of virtual machines. Turns sharding on, for good", images + threads},
	} {
		group := state.OptionGroup{Name: "profile." + g[0], Description: g[1], Options: map[string]string{}}
		for pair := range strings.FieldsSeq(g[2]) {
			name, value, _ := strings.Cut(pair, "=")
			group.Options[name] = value
		}
		groups = append(groups, group)
	}
	return groups
}

// Groups lists the built-in groups and then the custom ones. A built-in group
// leaves out what the installed GlusterFS does not have.
func (c *Catalog) Groups(custom []state.OptionGroup) []state.OptionGroup {
	groups := builtIn()
	for i, g := range groups {
		groups[i].Options = map[string]string{}
		for name, value := range g.Options {
			if targets, err := c.resolve(name); err == nil {
				groups[i].Options[targets[0].key.String()] = value
			}
		}
	}
	return append(groups, custom...)
}

// Reserved says why a name cannot be that of a custom group, or returns nil.
func Reserved(name string) error {
	if slices.ContainsFunc(builtIn(), func(g state.OptionGroup) bool { return strings.EqualFold(g.Name, name) }) {
		return fmt.Errorf("group %s is built in, and cannot be changed or deleted", name)
	}
	return unusable(name)
}

// unusable says why no request may name a group, or returns nil.
func unusable(name string) error {
	name = strings.ToLower(name)
	switch {
	case strings.HasPrefix(name, defaultProfiles):
		return fmt.Errorf("group %.100q is reserved for the defaults that every volume has; reset an option to return to them", name)
	case name == "tls":
		return errors.New("group tls is not offered: " + noTLS)
	}
	return nil
}

// NewGroup checks a custom group, and returns it as it is stored.
func (c *Catalog) NewGroup(g state.OptionGroup, allow Allow) (state.OptionGroup, error) {
	spelling := strings.ToLower(g.Name)
	switch err := Reserved(g.Name); {
	case err != nil:
		return g, err
	case !regexp.MustCompile(`^\w[\w.-]{0,63}$`).MatchString(g.Name):
		return g, fmt.Errorf(`field "name" is %.100q; give up to 64 letters, digits, "_", "." and "-", and do not start with the last two`,
			g.Name)
	case c.names[spelling] != nil || c.foreign[spelling] != "" || spelling == stockGroupKey || spelling == "all":
		return g, fmt.Errorf(`field "name" is %q, which already has a meaning as an option; choose another`, g.Name)
	case len(g.Description) > maxGroupText:
		return g, fmt.Errorf(`field "description" has %d bytes; give at most %d`, len(g.Description), maxGroupText)
	case len(g.Options) == 0:
		return g, errors.New(`field "options" is empty; give at least one`)
	}
	assignments, err := c.assignments(g.Options, allow)
	if err != nil {
		return g, err
	}
	values, err := merge(assignments)
	g.Options = values
	return g, err
}

func findGroup(groups []state.OptionGroup, name string) (state.OptionGroup, bool) {
	i := slices.IndexFunc(groups, func(g state.OptionGroup) bool { return strings.EqualFold(g.Name, name) })
	if i < 0 {
		return state.OptionGroup{}, false
	}
	return groups[i], true
}

func groupNames(groups []state.OptionGroup) []string {
	var names []string
	for _, g := range groups {
		names = append(names, strings.ToLower(g.Name))
	}
	return names
}

// stockGroup finds the group that "group NAME" means.
func stockGroup(groups []state.OptionGroup, name string) (state.OptionGroup, error) {
	renamed := map[string]string{"db-workload": "profile.db", "samba": "profile.SMB-small-file"}
	for _, candidate := range []string{name, "profile." + name, renamed[strings.ToLower(name)]} {
		if g, ok := findGroup(groups, candidate); ok {
			return g, nil
		}
	}
	return state.OptionGroup{}, fmt.Errorf("group %.100q is unknown; the groups are %s", name, strings.Join(groupNames(groups), ", "))
}

// unlikeStock says where a built-in group departs from stock's file for the same purpose.
func unlikeStock(name string) []string {
	return map[string][]string{
		"profile.virt": {"unlike stock's, this group leaves out network.ping-timeout, server.tcp-user-timeout, server.keepalive-time and " +
			"server.keepalive-interval, with which a short pause would fail a guest's I/O, and cluster.server-quorum-type, " +
			"which the pool does not need"},
		"profile.db": {"unlike stock's, this group turns performance.open-behind off, and needs no performance.strict-o-direct " +
			"since write-behind is off. Mount with " + uncachedMount},
		"profile.SMB-small-file": {"unlike stock's, this group leaves out performance.parallel-readdir, which is not offered, " +
			"and sets 4 event threads"},
	}[name]
}

// members lists what a group asks for. The values are empty if it is set off.
func (c *Catalog) members(g state.OptionGroup, on bool) ([]assignment, error) {
	// Its levels were allowed when it was made.
	assignments, err := c.assignments(g.Options, Allow{Advanced: true, Experimental: true, Deprecated: true})
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", g.Name, err)
	}
	for i := range assignments {
		assignments[i].name, assignments[i].grouped = g.Name, true
		if !on {
			assignments[i].value = ""
		}
	}
	return assignments, nil
}
