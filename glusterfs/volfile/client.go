package volfile

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// defaultClientPort is where GlusterFS asks for a brick's port unless told.
const defaultClientPort = 24007

// Layout is a volume and the places of its bricks.
type Layout struct {
	Volume state.Volume
	// Bricks holds the record of every slot's brick, in any order.
	Bricks []state.Brick
	// ClientPorts holds each peer's client port by peer id. A peer that is
	// left out has 24007.
	ClientPorts map[uuid.UUID]int
	// Format is the pool's. See state.GraphFormat.
	Format int
	// Silent lists the peers whose bricks a client is not to wait for.
	Silent []uuid.UUID

	// healer is set while the graph of a self-heal daemon is made.
	healer bool
}

// ClientPorts gives a Layout the ports of the peers. One with no readable port
// gets 0, which stands for the usual one.
func ClientPorts(peers []state.Peer) map[uuid.UUID]int {
	ports := map[uuid.UUID]int{}
	for _, peer := range peers {
		_, port, _ := net.SplitHostPort(peer.ClientAddress)
		ports[peer.ID], _ = strconv.Atoi(port)
	}
	return ports
}

// Client makes the volfile for mounts and libgfapi programs. Anyone may see it.
func Client(l Layout) (string, error) { return l.client(nil) }

// TrustedClient is Client with the volume's login, for the pool's own mounts. They
// see each shard as a file, because the shard translator would hide its directories.
func TrustedClient(l Layout) (string, error) {
	if Sharded(l.Volume) {
		l.Volume.Options = maps.Clone(l.Volume.Options)
		delete(l.Volume.Options, Toggle(shardKind).String())
	}
	return l.client(l.login())
}

// FirstSubvolume is for a mount of the pool's own that sees the first subvolume
// alone, with all that the distribute translator keeps there.
func FirstSubvolume(l Layout) (string, error) {
	l.Volume.Subvols = l.Volume.Subvols[:1]
	g, tops, err := l.subvolumes(l.login())
	if err != nil {
		return "", err
	}
	g = append(g, translator{name: l.topName(), kind: statsKind, children: tops, options: l.topOptions()})
	return l.guarded(g.tuned(ClientGraph, l.Volume)).render()
}

// SelfHeal makes a volume's graph for the self-heal daemon. The text holds the
// volume's login. It is an error if the volume has no redundancy.
func SelfHeal(l Layout) (string, error) {
	if slices.ContainsFunc(l.Volume.Subvols, func(s state.Subvol) bool { return !s.Redundant() }) {
		return "", fmt.Errorf("volume %s has no redundancy to heal from", l.Volume.Name)
	}
	l.healer = true
	g, tops, err := l.subvolumes(l.login())
	if err != nil {
		return "", err
	}
	for _, t := range g {
		if t.kind == replicateKind || t.kind == disperseKind {
			// A pass can leave entries for the next, which by default is ten
			// minutes away.
			maps.Copy(t.options, options{"iam-self-heal-daemon": "yes", "self-heal-daemon": "enable", "heal-timeout": "60"})
		}
		if t.kind == replicateKind {
			maps.Copy(t.options, options{
				"data-self-heal": "on", "metadata-self-heal": "on", "entry-self-heal": "on",
				"background-self-heal-count": "0",
			})
		}
	}
	// No volume-id here: the process would present it to the bricks of every
	// volume that it heals, and be turned away.
	return append(g, translator{name: l.topName(), kind: "debug/io-stats", children: tops}).tuned(HealGraph, l.Volume).render()
}

const (
	replicateKind = "cluster/replicate"
	disperseKind  = "cluster/disperse"
)

// topName is the volume's name, unless that is a keyword such as "volume".
func (l Layout) topName() string {
	if IsWord(l.Volume.Name) {
		return l.Volume.Name
	}
	return l.Volume.Name + "-io-stats"
}

// topOptions tells a client the volume's id. One that is not told takes it from the first
// brick to answer, with no lock, while its other threads compare the id or blank it.
func (l Layout) topOptions() options {
	return options{"log-level": logLevel, "volume-id": l.Volume.ID.String()}
}

func (l Layout) login() options {
	return options{"username": l.Volume.Login.Username, "password": l.Volume.Login.Password}
}

func (l Layout) client(login options) (string, error) {
	g, tops, err := l.subvolumes(login)
	if err != nil {
		return "", err
	}
	name := l.Volume.Name
	g = append(g, translator{name: name + "-dht", kind: "cluster/distribute", children: tops,
		options: options{"force-migration": "off", "lock-migration": "off"}})
	g.stackOptional(l.Volume, l.Format)
	g.stack(l.topName(), statsKind, l.topOptions())
	if l.Format < state.GraphFormat {
		// The connections have their ping timeout by now, and it is not to rename the top.
		l.Volume.Options = maps.Clone(l.Volume.Options)
		maps.DeleteFunc(l.Volume.Options, func(key, _ string) bool { return ParseKey(key).Name == pingTimeoutName })
	}
	g = g.tuned(ClientGraph, l.Volume)
	// No option overrides what follows.
	if l.Format >= state.GraphFormat {
		g = g.withPageCacheCheck(name).withBarrier(name)
	}
	at := slices.IndexFunc(g, func(t translator) bool { return t.kind == dhtKind })
	dht := g[at].options
	if len(tops) == 1 {
		// Over one subvolume this translator only gives new directories a layout, under
		// the name that it is told. So a second one gives them the mark; see dht.SetMDS.
		marker := translator{name: name + "-dht-mark", kind: dhtKind, children: tops, options: options{"xattr-name": ondisk.MDSAttribute}}
		g[at].children = []string{marker.name}
		g = slices.Insert(g, at, marker)
	}
	if l.Volume.Scattered {
		// A client that looks only where a name hashes to takes the files that
		// lie elsewhere for absent.
		dht["lookup-optimize"], dht["lookup-unhashed"] = Off, On
	}
	if l.Volume.LayoutFix != nil {
		// This would list directories from the subvolume that came up first, which
		// may be too new to have them.
		dht["readdir-optimize"] = Off
	}
	if l.Volume.LayoutsFinal() {
		// A client never reads again the layout of a process's working directory, or of
		// the shards'. It drops all that it knows if the name of a translator changes.
		g[len(g)-1].name += "-fixed"
	}
	return l.guarded(g).render()
}

// Sharded reports whether a volume's clients split large files into shards.
func Sharded(v state.Volume) bool { return v.Options[Toggle(shardKind).String()] == On }

// guarded gives the replicated subvolumes of g the quorum that their new bricks call for.
func (l Layout) guarded(g graph) graph {
	for _, t := range g {
		if i := slices.IndexFunc(l.Volume.Subvols, func(s state.Subvol) bool { return s.Name == t.name }); i >= 0 && t.kind == replicateKind {
			maps.Copy(t.options, quorumBesideNewBricks(l.Volume.Subvols[i].WithoutQueued()))
		}
	}
	return g
}

// subvolumes builds each subvolume over its bricks, and names their tops.
func (l Layout) subvolumes(login options) (g graph, tops []string, err error) {
	if len(l.Volume.Subvols) == 0 {
		return nil, nil, fmt.Errorf("volume %s has no bricks", l.Volume.Name)
	}
	bricks := make(map[uuid.UUID]state.Brick, len(l.Bricks))
	for _, b := range l.Bricks {
		bricks[b.ID] = b
	}
	for _, subvol := range l.Volume.Subvols {
		subvol = subvol.WithoutQueued()
		if err := checkShape(subvol); err != nil {
			return nil, nil, fmt.Errorf("subvolume %s: %w", subvol.Name, err)
		}
		var slots, connections []string
		for _, slot := range subvol.Slots {
			b, ok := bricks[slot.ID]
			if !ok {
				return nil, nil, fmt.Errorf("no record of brick %s, which fills %s", slot.ID, slot.Name)
			}
			g = append(g, l.connection(slot, b, login))
			g[len(g)-1].name = l.connectionName(subvol, slot)
			slots, connections = append(slots, slot.Name), append(connections, g[len(g)-1].name)
		}
		if subvol.Redundant() {
			g = append(g, l.cluster(subvol, slots, connections))
		}
		tops = append(tops, g[len(g)-1].name)
	}
	return g, tops, nil
}

func checkShape(s state.Subvol) error {
	n := len(s.Slots)
	for i, slot := range s.Slots {
		if strings.Contains(slot.Name, ",") {
			return fmt.Errorf("the slot name %q holds a comma", slot.Name)
		}
		if slot.Arbiter && (s.Kind != state.Replicate || n != 3 || i != 2) {
			return errors.New("an arbiter must be the last of three replicas")
		}
	}
	switch {
	case s.Kind == state.Distribute && n == 1:
	case s.Kind == state.Replicate && n >= 1:
	case s.Kind == state.Disperse && s.Redundancy >= 1 && quorum.Majority(s.DataBricks(), n):
	default:
		return fmt.Errorf("GlusterFS cannot run %q on %d bricks with redundancy %d", s.Kind, n, s.Redundancy)
	}
	return nil
}

// Idle is a graph that does nothing. A self-heal daemon starts with it, and
// each volume's graph is attached below it. It must be one translator, or a
// detach corrupts the daemon's list of them; and it has an option because the
// parser takes no translator without options or children.
const Idle = `volume idle
    type debug/sink
    option role placeholder
end-volume
`
