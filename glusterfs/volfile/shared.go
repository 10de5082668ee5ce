package volfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// ProcessWide reports whether an option acts on all the bricks of a process.
// They have one server between them, which keeps only their access rules apart,
// and one log.
func (k Key) ProcessWide() bool {
	if !slices.Contains(k.Graphs(), BrickGraph) {
		return false
	}
	if k.Kind == statsKind {
		return slices.Contains([]string{"sys-log-level", "log-buf-size", "log-flush-timeout"}, k.word(nil))
	}
	return k.Kind == serverKind && k.Name != "auth.allow" && k.Name != "auth.reject"
}

// OnlySizes reports whether a process-wide option bears on speed and memory
// alone, so that a brick does no wrong while it runs with an earlier value.
func (k Key) OnlySizes() bool {
	return slices.Contains([]string{"event-threads", "inode-lru-limit", "rpc.outstanding-rpc-limit"}, k.Name)
}

// Common is what bricks must agree on to share a process.
type Common struct {
	Family string `json:"family"`
	// Options holds the process-wide options that are set.
	Options map[string]string `json:"options,omitempty"`
}

// CommonOf returns what a brick asks of its process.
func CommonOf(v state.Volume, b state.Brick) Common {
	c := Common{Family: addressFamily(b.Host), Options: options{}}
	for key, value := range v.Options {
		if ParseKey(key).ProcessWide() {
			c.Options[key] = value
		}
	}
	return c
}

// Equal reports whether bricks that ask for c and other may share a process.
func (c Common) Equal(other Common) bool {
	return c.Family == other.Family && maps.Equal(c.Options, other.Options)
}

// Outlasting is c for a process whose bricks' volumes have the given ping timeouts.
// Its one server waits for every client as long as the longest calls for.
func (c Common) Outlasting(pingTimeouts []int) Common {
	longest := 0
	for _, seconds := range pingTimeouts {
		longest = max(longest, tcpTimeout(seconds))
	}
	derived := options{serverKind + ".transport.tcp-user-timeout": brickTimeout(longest)}
	maps.Copy(derived, c.Options)
	c.Options = derived
	return c
}

// Honours reports whether a process that has c behaves as the volume asks.
func (c Common) Honours(v state.Volume) bool {
	for _, set := range []options{c.Options, v.Options} {
		for text := range set {
			if k := ParseKey(text); k.ProcessWide() && !k.OnlySizes() && c.Options[text] != v.Options[text] {
				return false
			}
		}
	}
	return true
}

// Anchor makes the volfile with which a shared process starts: its server,
// over a stand-in for a brick that admits nobody.
//
// The server stays linked to the translators of the graph that it came with,
// and walks them at each change of options and for its metrics, even once they
// are detached and freed. So that graph must hold no brick that could leave.
func Anchor(process uuid.UUID, c Common) (string, error) {
	name := process.String()
	// A server loads only the ways of authentication that its first rules name.
	return anchor(name, c, options{"auth.addr." + name + ".reject": "*", "auth.login." + name + ".allow": name})
}

// Unhooking is Anchor for a process that runs. It names no translator as the one
// whose access rules change, so the server takes them for its own. It has none,
// and a translator with no rule admits nobody. A process passes over a text that
// it has already, so each needs a new token.
func Unhooking(process, token uuid.UUID, c Common) (string, error) {
	return anchor(process.String(), c, options{"auth-path": "none-" + token.String()})
}

func anchor(name string, c Common, access options) (string, error) {
	server := serverOptions(state.Volume{}, state.Brick{Path: name})
	maps.DeleteFunc(server, func(key, _ string) bool { return strings.HasPrefix(key, "auth.") })
	server["transport.address-family"] = c.Family
	maps.Copy(server, access)
	g := graph{placeholder(name)}
	g.stack("shared-server", serverKind, server)
	return g.tuned(BrickGraph, state.Volume{Options: c.Options}).render()
}

func placeholder(name string) translator {
	return translator{name: name, kind: "debug/sink", options: options{"role": "placeholder"}}
}

// Attached makes the volfile with which a brick joins a shared process.
//
// A translator keeps what it knows of a file in a slot that is numbered by its
// place in the volfile, and the server's place is the one that it had in the
// anchor's. So the brick's own translators come after as many places as the
// anchor has, or one of them would find its slot taken and fail at random.
func Attached(v state.Volume, b state.Brick, serializer bool) (string, error) {
	text, err := Brick(v, b, serializer)
	if err != nil {
		return "", err
	}
	spacers, err := graph{placeholder("place-of-anchor"), placeholder("place-of-server")}.render()
	return spacers + text, err
}

// Refreshed makes the volfile that a shared process is sent when it asks for
// one of its bricks again. That keeps the process's own process-wide options,
// since the server would apply any others to every brick.
//
// A process that gets the volfile of a brick that has just left takes it for a
// new graph, to serve in place of all its bricks. So the text starts with a
// translator that is part of no brick and has an invalid option: a change of
// options passes over it, and a new graph fails on it before anything starts.
func Refreshed(v state.Volume, b state.Brick, serializer bool, c Common) (string, error) {
	pinned := options{}
	maps.Copy(pinned, v.Options)
	maps.DeleteFunc(pinned, func(key, _ string) bool { return ParseKey(key).ProcessWide() })
	maps.Copy(pinned, c.Options)
	v.Options = pinned
	text, err := Brick(v, b, serializer)
	if err != nil {
		return "", err
	}
	guard, err := graph{{name: "no-new-graph", kind: statsKind, options: options{"count-fop-hits": "never-valid"}}}.render()
	return guard + text, err
}

// Shape is what must be known of a brick to see it off, when its records may be gone.
type Shape struct {
	Volume  string `json:"volume"`
	Slot    string `json:"slot"`
	Arbiter bool   `json:"arbiter,omitempty"`
	// Serializer is as the brick was started. See NeedsSerializer.
	Serializer bool `json:"serializer,omitempty"`
}

// ShapeOf returns the Shape of one of a volume's bricks.
func ShapeOf(v state.Volume, b state.Brick, serializer bool) Shape {
	_, slot, _ := v.Place(b.ID)
	return Shape{Volume: v.Name, Slot: slot.Name, Arbiter: slot.Arbiter, Serializer: serializer}
}

// SlotName names the slot that one of a volume's bricks fills.
func SlotName(v state.Volume, b state.Brick) string {
	_, slot, _ := v.Place(b.ID)
	return slot.Name
}

// Reaches reports whether a client's translator is one for the brick's slot.
func (s Shape) Reaches(translator string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSuffix(translator, healerSuffix), s.Slot)
	tag, tagged := strings.CutPrefix(rest, "-rebuild-")
	return ok && (rest == "" || (tagged && !strings.Contains(tag, "-")))
}

// Parting is Refreshed for a brick that is about to be detached: it has the
// process hang up on all the brick's clients, and admit none. It lacks the
// volume's own options, so it also lets nothing more be written.
func Parting(s Shape, path string, c Common) (string, error) {
	v := state.Volume{
		Name: s.Volume, Subvols: []state.Subvol{{Slots: []state.Slot{{Arbiter: s.Arbiter}}}},
		// A rule that rejects wins over any login.
		Login:   state.Login{Username: "nobody", Password: "none"},
		Options: options{serverKind + ".auth.reject": "*", "features/read-only.read-only": On},
	}
	c.Options = maps.Clone(c.Options)
	delete(c.Options, serverKind+".dynamic-auth")
	return Refreshed(v, state.Brick{Path: path}, s.Serializer, c)
}
