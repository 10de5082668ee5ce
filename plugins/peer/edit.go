package peer

import (
	"net/http"
	"strings"
	"unicode"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const maxZone = 255

func (p *Plugin) edit(w http.ResponseWriter, r *http.Request) error {
	var request api.PeerEditRequest
	if err := rest.Decode(r, &request); err != nil {
		return err
	}
	var peer state.Peer
	snap, err := p.store.Update(r.Context(), func(c *store.Change) (err error) {
		if peer, err = named(c.Snapshot, r); err != nil {
			return err
		}
		if peer, err = edited(peer, request.Zone, request.Metadata); err == nil {
			c.Put(peer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, p.show(snap, peer))
}

// edited keeps the zone if none is given, and merges the metadata.
func edited(peer state.Peer, zone string, metadata map[string]string) (_ state.Peer, err error) {
	odd := func(r rune) bool { return r == ',' || !unicode.IsPrint(r) }
	if len(zone) > maxZone || strings.ContainsFunc(zone, odd) || strings.TrimSpace(zone) != zone {
		return peer, rest.Invalid(`field "zone" must be at most %d bytes of printable text, with no comma and no space at either end`, maxZone)
	}
	if zone != "" {
		peer.Zone = zone
	}
	peer.Metadata, err = rest.MergeMetadata(peer.Metadata, metadata)
	return peer, err
}
