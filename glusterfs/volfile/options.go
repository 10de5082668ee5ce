package volfile

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Graph names the graph of one kind of process, as option keys do.
type Graph string

// The graphs that take options.
const (
	BrickGraph  Graph = "brick"
	ClientGraph Graph = "client"
	HealGraph   Graph = "glustershd"
)

// Key names an option. Its String is a key of state.Volume.Options.
type Key struct {
	// Graph, unless empty, keeps the option to one of the graphs that take it.
	Graph Graph
	// Kind is the translator, such as "cluster/replicate".
	Kind string
	Name string
}

// ParseKey undoes String.
func ParseKey(s string) Key {
	var k Key
	if first, rest, _ := strings.Cut(s, "."); !strings.Contains(first, "/") {
		k.Graph, s = Graph(first), rest
	}
	k.Kind, k.Name, _ = strings.Cut(s, ".")
	return k
}

func (k Key) String() string {
	return strings.TrimPrefix(string(k.Graph)+"."+k.Kind+"."+k.Name, ".")
}

// The values of every option that is a boolean.
const (
	On  = "on"
	Off = "off"
)

// logLevel is GlusterFS's default. It is spelt out because a running process
// keeps its level if the line goes.
const logLevel = "INFO"

const (
	statsKind   = "debug/io-stats"
	threadsKind = "performance/io-threads"
	serverKind  = "protocol/server"
	clientKind  = "protocol/client"
	shardKind   = "features/shard"
	utimeKind   = "features/utime"
	dhtKind     = "cluster/distribute"

	writeBehindKind = "performance/write-behind"
)

// optional lists, from the bottom up, the client's translators that an option
// adds or drops. A brick has none: its process cannot switch graphs.
func optional() []string {
	return []string{
		shardKind, utimeKind, writeBehindKind, "performance/read-ahead", "performance/readdir-ahead",
		"performance/io-cache", "performance/open-behind", "performance/quick-read", "performance/nl-cache",
		cacheKind, threadsKind,
	}
}

// Kinds lists the translators that a volume's graphs can have.
func Kinds() []string {
	return append([]string{
		"storage/posix", "features/arbiter", "features/access-control", "features/locks", "features/read-only",
		"features/upcall", "features/selinux", "features/index", statsKind, serverKind, clientKind,
		replicateKind, disperseKind, dhtKind,
	}, optional()...)
}

// Toggle is the key that has a translator's own name.
func Toggle(kind string) Key { return Key{Kind: kind, Name: path.Base(kind)} }

// Toggles reports whether the option adds or drops its translator.
func (k Key) Toggles() bool {
	return k.Name == path.Base(k.Kind) && k.Kind != utimeKind && slices.Contains(optional(), k.Kind)
}

// Graphs lists the graphs that take the option.
func (k Key) Graphs() []Graph {
	among := func(names ...string) bool { return slices.Contains(names, k.Name) }
	heals := k.Kind == replicateKind || k.Kind == disperseKind
	switch {
	case k.Graph != "":
		return []Graph{k.Graph}
	case k.Toggles(), k.Kind == statsKind && strings.HasPrefix(k.Name, "client-"):
		return []Graph{ClientGraph}
	case k.Kind == statsKind && strings.HasPrefix(k.Name, "brick-"):
		return []Graph{BrickGraph}
	case k.Kind == statsKind, k.Kind == threadsKind:
		return []Graph{BrickGraph, ClientGraph}
	case heals && among("self-heal-daemon", "heal-timeout", "shd-max-threads", "shd-wait-qlength"):
		return []Graph{HealGraph}
	case heals && among("data-self-heal", "metadata-self-heal", "entry-self-heal", "background-self-heal-count"):
		// These say what a mount heals. The daemon heals everything.
		return []Graph{ClientGraph}
	case k.Kind == clientKind && among("event-threads"):
		// It is a setting of the process, and the daemon serves many volumes.
		return []Graph{ClientGraph}
	case k.Kind == clientKind && among("send-gids"):
		// The pool knows a self-heal daemon by having it off.
		return []Graph{ClientGraph}
	case heals, k.Kind == clientKind:
		return []Graph{ClientGraph, HealGraph}
	case k.Kind == dhtKind, slices.Contains(optional(), k.Kind):
		return []Graph{ClientGraph}
	}
	return []Graph{BrickGraph}
}

// ReadAtStart reports whether a translator that is running would miss a change
// or a reset of the option. Clients are then made to switch graphs, but a brick
// must be restarted.
func (k Key) ReadAtStart() bool {
	return strings.HasPrefix(k.Name, "transport.") || k.Name == "tcp-window-size" || slices.Contains([]string{
		"cluster/distribute.lookup-unhashed", "cluster/distribute.directory-layout-spread",
		"cluster/distribute.rsync-hash-regex", "cluster/distribute.extra-hash-regex",
		"cluster/distribute.randomize-hash-range-by-gfid",
		"cluster/replicate.read-subvolume-index", "cluster/replicate.self-heal-readdir-size",
		"debug/io-stats.ios-dnscache-ttl-sec", "debug/io-stats.ios-sample-buf-size", "features/shard.shard-lru-limit",
		"protocol/client.ping-timeout", "performance/quick-read.max-file-size", "performance/write-behind.aggregate-size",
	}, k.Kind+"."+k.Name)
}

// word is what a translator calls the option in a volfile.
func (k Key) word(opts options) string {
	if verdict, ok := strings.CutPrefix(k.Name, "auth."); ok && k.Kind == serverKind {
		return "auth.addr." + opts["auth-path"] + "." + verdict
	}
	if k.Kind == statsKind {
		return strings.TrimPrefix(strings.TrimPrefix(k.Name, "brick-"), "client-")
	}
	return k.Name
}

// value is a stored value as its translator must be given it.
func (k Key) value(stored string) string {
	if k.Kind == serverKind && (k.Name == "auth.allow" || k.Name == "auth.reject") {
		return brickAddresses(stored)
	}
	return stored
}

// Profile holds the defaults of the options that decide which parts a volume
// of this shape has.
func Profile(v state.Volume) map[string]string {
	kind := v.Subvols[0].Kind
	on := []string{"write-behind", "open-behind", "quick-read", "md-cache"}
	// As in stock glusterd: client threads slow replication down.
	if kind != state.Replicate {
		on = append(on, "io-threads")
	}
	profile := map[string]string{}
	for _, optional := range optional() {
		if k := Toggle(optional); strings.HasPrefix(k.Kind, "performance/") {
			profile[k.String()] = Off
			if slices.Contains(on, k.Name) {
				profile[k.String()] = On
			}
		}
	}
	if kind != state.Distribute {
		profile[selfHealKey(kind)] = On
	}
	return profile
}

func selfHealKey(kind state.SubvolKind) string {
	return "cluster/" + string(kind) + ".self-heal-daemon"
}

// SelfHealOff reports whether an option keeps the self-heal daemon from a volume.
func SelfHealOff(v state.Volume) bool { return v.Options[selfHealKey(v.Subvols[0].Kind)] == Off }

// stackOptional stacks the optional translators that a volume has.
func (g *graph) stackOptional(v state.Volume, format int) {
	chosen := Profile(v)
	maps.Copy(chosen, v.Options)
	for _, kind := range optional() {
		switch k := Toggle(kind); {
		case kind == utimeKind && chosen["storage/posix.ctime"] != Off:
			g.stack(v.Name+"-utime", kind, options{"noatime": On})
		case k.Toggles() && chosen[k.String()] == On:
			g.stack(v.Name+"-"+k.Name, kind, safeOptions(kind))
			briefCache := k.Name == "md-cache" && chosen[kind+".md-cache-timeout"] == ""
			if briefCache && chosen["storage/posix.ctime"] != Off && format >= state.GraphFormat {
				// md-cache answers a lookup from what it knows of the inode, so a name that
				// another client has taken away leads to its old file while that is in use.
				// utime asks each lookup for an attribute that md-cache never has.
				g.stack(v.Name+"-lookups", utimeKind, options{"noatime": On})
			}
		}
	}
}

// safeOptions replaces those defaults of an optional translator that lose data.
func safeOptions(kind string) options {
	if kind != writeBehindKind {
		return nil
	}
	// After a short write, as on a brick that fills, write-behind joins the
	// next writes to what is left of it beyond the end of its buffer.
	return options{"aggregate-size": "0"}
}

// tuned sets a volume's options on the translators of one of its graphs.
func (g graph) tuned(which Graph, v state.Volume) graph {
	var general, narrow []Key
	for _, text := range slices.Sorted(maps.Keys(v.Options)) {
		switch k := ParseKey(text); {
		case k.Toggles() || !slices.Contains(k.Graphs(), which):
		case k.Graph == "":
			general = append(general, k)
		default:
			narrow = append(narrow, k)
		}
	}
	var atStart []byte
	for _, k := range slices.Concat(general, narrow) {
		for i, t := range g {
			// Each connection is made with its own ping timeout.
			if t.kind != k.Kind || k.Name == pingTimeoutName || (which == BrickGraph && t.name == v.Name+nameLocksSuffix) {
				continue
			}
			if t.options == nil {
				g[i].options = options{}
			}
			g[i].options[k.word(t.options)] = k.value(v.Options[k.String()])
		}
		if k.ReadAtStart() {
			atStart = fmt.Appendln(atStart, k, v.Options[k.String()])
		}
	}
	if which == ClientGraph && atStart != nil {
		// A client starts its translators anew if the name of one has changed.
		digest := sha256.Sum256(atStart)
		g[len(g)-1].name += fmt.Sprintf("-%x", digest[:4])
	}
	return g
}
