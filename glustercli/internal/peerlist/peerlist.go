// Package peerlist turns what people call a peer into its id, and back.
package peerlist

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
)

// List is the pool's peers.
type List []api.Peer

// Fetch asks a daemon for the pool's peers.
func Fetch(ctx context.Context, c *client.Client) (List, error) {
	peers, err := c.Peers(ctx, client.Filter{})
	if err != nil {
		return nil, fmt.Errorf("list the peers: %w", err)
	}
	return peers, nil
}

// FetchOne asks a daemon for the peer that has ref as its id, host name or address.
func FetchOne(ctx context.Context, c *client.Client, ref string) (api.Peer, error) {
	peers, err := Fetch(ctx, c)
	if err != nil {
		return api.Peer{}, err
	}
	return peers.Find(ref)
}

// Find returns the one peer that has ref as its id, host name or address.
func (l List) Find(ref string) (api.Peer, error) {
	ref = strings.TrimSpace(ref)
	if id, err := uuid.Parse(ref); err == nil {
		if peer, ok := l.ByID(id); ok {
			return peer, nil
		}
	}
	var matches List
	for _, peer := range l {
		if AnswersTo(peer, ref) {
			matches = append(matches, peer)
		}
	}
	if len(matches) == 0 {
		// A host name may be typed without its domain.
		matches = slices.DeleteFunc(slices.Clone(l), func(peer api.Peer) bool {
			short, _, _ := strings.Cut(peer.Name, ".")
			return !strings.EqualFold(short, ref) || net.ParseIP(peer.Name) != nil
		})
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return api.Peer{}, fmt.Errorf("no peer has the id, name or address %q: the pool has %s", ref, l.join(l.Label))
	default:
		described := matches.join(func(p api.Peer) string { return fmt.Sprintf("%s (%s)", p.ID, Address(p)) })
		return api.Peer{}, fmt.Errorf("%q fits several peers, so name one by its id: %s", ref, described)
	}
}

// FindAll is Find for a list with commas. It names each peer once.
func (l List) FindAll(list string) (List, error) {
	var found List
	for ref := range strings.SplitSeq(list, ",") {
		peer, err := l.Find(ref)
		if err != nil {
			return nil, err
		}
		if _, twice := found.ByID(peer.ID); !twice {
			found = append(found, peer)
		}
	}
	return found, nil
}

// IDs returns the id of the peer that each of refs names.
func (l List) IDs(refs []string) ([]string, error) {
	var ids []string
	for _, ref := range refs {
		peer, err := l.Find(ref)
		if err != nil {
			return nil, err
		}
		ids = append(ids, peer.ID.String())
	}
	return ids, nil
}

// ByID returns the peer with an id, if the pool has it.
func (l List) ByID(id uuid.UUID) (api.Peer, bool) {
	i := slices.IndexFunc(l, func(p api.Peer) bool { return p.ID == id })
	if i < 0 {
		return api.Peer{}, false
	}
	return l[i], true
}

// Label returns a short way to name peer that Find accepts: its host name,
// unless another peer answers to that too.
func (l List) Label(peer api.Peer) string {
	for _, ref := range []string{peer.Name, Address(peer)} {
		shared := slices.ContainsFunc(l, func(p api.Peer) bool { return p.ID != peer.ID && AnswersTo(p, ref) })
		if ref != "" && !shared {
			return ref
		}
	}
	return peer.ID.String()
}

// Name labels the peer with the given id, which may have left the pool.
func (l List) Name(id uuid.UUID, fallback string) string {
	if peer, ok := l.ByID(id); ok {
		return l.Label(peer)
	}
	return cmp.Or(fallback, id.String())
}

// Offline reports whether the pool has a peer with the id, and that peer is offline.
func (l List) Offline(id uuid.UUID) bool {
	peer, ok := l.ByID(id)
	return ok && !peer.Online
}

func (l List) join(describe func(api.Peer) string) string {
	parts := make([]string, len(l))
	for i, peer := range l {
		parts[i] = describe(peer)
	}
	return strings.Join(parts, ", ")
}

// AnswersTo reports whether ref is the host name or an address of peer.
func AnswersTo(peer api.Peer, ref string) bool {
	if ref == "" {
		return false
	}
	host, port := SplitAddress(ref)
	if name, _ := SplitAddress(peer.Name); port == "" && name == host {
		return true
	}
	return slices.ContainsFunc(slices.Concat(peer.PeerAddresses, peer.ClientAddresses), func(address string) bool {
		h, p := SplitAddress(address)
		return h == host && (port == "" || p == port)
	})
}

// SameHost reports whether two addresses differ at most in spelling and port.
func SameHost(a, b string) bool {
	a, _ = SplitAddress(a)
	b, _ = SplitAddress(b)
	return a == b
}

// SplitAddress splits HOST[:PORT] and gives all spellings of a host one form.
func SplitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), port
	}
	return strings.ToLower(strings.TrimSuffix(host, ".")), port
}

// Address returns the first address at which daemons reach peer, or "".
func Address(peer api.Peer) string {
	if len(peer.PeerAddresses) == 0 {
		return ""
	}
	return peer.PeerAddresses[0]
}

// ParseBricks reads arguments of the form PEER:PATH.
func ParseBricks(args []string, peers List) ([]api.BrickRequest, error) {
	bricks := make([]api.BrickRequest, len(args))
	for i, arg := range args {
		// An address may have colons of its own, but never one before a slash.
		ref, path, found := strings.Cut(arg, ":/")
		if !found {
			return nil, fmt.Errorf("brick %q is not PEER:PATH with an absolute path, such as node1:/bricks/data", arg)
		}
		peer, err := peers.Find(ref)
		if err != nil {
			return nil, fmt.Errorf("brick %s: %w", arg, err)
		}
		bricks[i] = api.BrickRequest{PeerID: peer.ID.String(), Path: "/" + path}
	}
	return bricks, nil
}
