package glustercli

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

// roster is the pool's peers. It turns what people call a peer into its id, and back.
type roster []api.Peer

func (a *app) roster(ctx context.Context) (roster, error) {
	peers, err := a.client.Peers(ctx, client.Filter{})
	if err != nil {
		return nil, fmt.Errorf("list the peers: %w", err)
	}
	return peers, nil
}

func (a *app) findPeer(ctx context.Context, ref string) (api.Peer, error) {
	peers, err := a.roster(ctx)
	if err != nil {
		return api.Peer{}, err
	}
	return peers.find(ref)
}

// find returns the one peer that has ref as its id, host name or address.
func (r roster) find(ref string) (api.Peer, error) {
	ref = strings.TrimSpace(ref)
	if id, err := uuid.Parse(ref); err == nil {
		if peer, ok := r.byID(id); ok {
			return peer, nil
		}
	}
	var matches roster
	for _, peer := range r {
		if answersTo(peer, ref) {
			matches = append(matches, peer)
		}
	}
	if len(matches) == 0 {
		// A host name may be typed without its domain.
		matches = slices.DeleteFunc(slices.Clone(r), func(peer api.Peer) bool {
			short, _, _ := strings.Cut(peer.Name, ".")
			return !strings.EqualFold(short, ref) || net.ParseIP(peer.Name) != nil
		})
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return api.Peer{}, fmt.Errorf("no peer has the id, name or address %q: the pool has %s", ref, r.join(r.label))
	default:
		described := matches.join(func(p api.Peer) string { return fmt.Sprintf("%s (%s)", p.ID, peerAddress(p)) })
		return api.Peer{}, fmt.Errorf("%q fits several peers, so name one by its id: %s", ref, described)
	}
}

// findAll is find for a list with commas. It names each peer once.
func (r roster) findAll(list string) (roster, error) {
	var found roster
	for ref := range strings.SplitSeq(list, ",") {
		peer, err := r.find(ref)
		if err != nil {
			return nil, err
		}
		if _, twice := found.byID(peer.ID); !twice {
			found = append(found, peer)
		}
	}
	return found, nil
}

func (r roster) ids(refs []string) ([]string, error) {
	var ids []string
	for _, ref := range refs {
		peer, err := r.find(ref)
		if err != nil {
			return nil, err
		}
		ids = append(ids, peer.ID.String())
	}
	return ids, nil
}

func (r roster) byID(id uuid.UUID) (api.Peer, bool) {
	i := slices.IndexFunc(r, func(p api.Peer) bool { return p.ID == id })
	if i < 0 {
		return api.Peer{}, false
	}
	return r[i], true
}

// label returns a short way to name peer that find accepts: its host name,
// unless another peer answers to that too.
func (r roster) label(peer api.Peer) string {
	for _, ref := range []string{peer.Name, peerAddress(peer)} {
		shared := slices.ContainsFunc(r, func(p api.Peer) bool { return p.ID != peer.ID && answersTo(p, ref) })
		if ref != "" && !shared {
			return ref
		}
	}
	return peer.ID.String()
}

// name labels the peer with the given id, which may have left the pool.
func (r roster) name(id uuid.UUID, fallback string) string {
	if peer, ok := r.byID(id); ok {
		return r.label(peer)
	}
	return cmp.Or(fallback, id.String())
}

func (r roster) offline(id uuid.UUID) bool {
	peer, ok := r.byID(id)
	return ok && !peer.Online
}

func (r roster) join(describe func(api.Peer) string) string {
	parts := make([]string, len(r))
	for i, peer := range r {
		parts[i] = describe(peer)
	}
	return strings.Join(parts, ", ")
}

func answersTo(peer api.Peer, ref string) bool {
	if ref == "" {
		return false
	}
	host, port := splitAddress(ref)
	if name, _ := splitAddress(peer.Name); port == "" && name == host {
		return true
	}
	return slices.ContainsFunc(slices.Concat(peer.PeerAddresses, peer.ClientAddresses), func(address string) bool {
		h, p := splitAddress(address)
		return h == host && (port == "" || p == port)
	})
}

func sameHost(a, b string) bool {
	a, _ = splitAddress(a)
	b, _ = splitAddress(b)
	return a == b
}

// splitAddress splits HOST[:PORT] and gives all spellings of a host one form.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), port
	}
	return strings.ToLower(strings.TrimSuffix(host, ".")), port
}

func peerAddress(peer api.Peer) string {
	if len(peer.PeerAddresses) == 0 {
		return ""
	}
	return peer.PeerAddresses[0]
}
