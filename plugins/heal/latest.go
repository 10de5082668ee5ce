package heal

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// byLatest turns a resolution by time into one by the brick with the latest
// copy. glfsheal cannot choose that itself: it begins by healing the file's
// attributes, which gives all copies the time of the first. If no copy is the
// latest, the resolution is returned as it is, for glfsheal to say why.
func (p *Plugin) byLatest(ctx context.Context, snap *store.Snapshot, v state.Volume, r glfsheal.Resolution) (glfsheal.Resolution, error) {
	for _, sv := range v.Subvols {
		times := make([]time.Time, len(sv.Slots))
		silent := ""
		for i, slot := range sv.Slots {
			if slot.Arbiter {
				continue
			}
			found, err := p.ask(ctx, slot.BrickRef, []wire.File{fileOf(r)})
			if err != nil {
				peer, _ := snap.Peer(slot.PeerID)
				silent = peer.Name
				continue
			}
			times[i] = found[0].Modified
		}
		latest := slices.MaxFunc(times, time.Time.Compare)
		first := slices.IndexFunc(times, latest.Equal)
		switch {
		case latest.IsZero():
			continue // The file is in another subvolume.
		case silent != "":
			return r, rest.Errorf(http.StatusServiceUnavailable,
				"%s does not answer, and may hold the latest copy; repeat the request when it is back", silent)
		case !slices.ContainsFunc(times[first+1:], latest.Equal):
			b, _ := snap.Brick(sv.Slots[first].BrickRef)
			r.Policy, r.Source = glfsheal.SourceBrick, brickName(b)
		}
		break
	}
	return r, nil
}
