package glustercli

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// serveHealAndCheck adds the answers about healing and about the check.
func (p *pool) serveHealAndCheck() {
	const brickID = "dddddddd-0000-4000-8000-000000000000"
	peer, brick := uuid.MustParse(idA), uuid.MustParse(brickID)
	none, one, unknown := 0, 1, -1
	away := api.BrickHeal{HostID: idC, Name: "gamma:/b", Status: "Transport endpoint is not connected", Entries: &unknown}
	volume := api.UnexplainedVolume{ID: uuid.MustParse(idB), Name: "newer", Bricks: 1, Found: 1}
	for route, r := range map[string]reply{
		"POST /v1/volumes/data/heal":           ok([]byte{}),
		"POST /v1/volumes/data/heal?type=full": ok([]byte{}),
		"GET /v1/volumes/data/heal-info": ok([]api.BrickHeal{
			{HostID: idA, Name: "alpha:/b", Status: api.HealConnected, Entries: &one, Files: []api.HealFile{{Name: "/two\nlines"}}}, away,
		}),
		"GET /v1/volumes/data/info-summary/heal-info": ok([]api.BrickHeal{
			{
				HostID: idA, Name: "alpha:/b", Status: api.HealConnected,
				TotalEntries: &one, InHealPending: &none, InSplitBrain: &one, PossiblyHealing: &none,
			},
			away,
		}),
		"POST /v1/volumes/data/split-brain/latest-mtime": ok([]byte{}),
		"POST /v1/volumes/data/split-brain/source-brick": ok([]byte{}),
		"GET /v1/cluster/check": ok(api.Check{
			Problems:   []api.Problem{{Code: api.ProblemPeerUnchecked, PeerID: uuid.MustParse(idC), Message: "gamma is offline"}},
			InProgress: []api.Problem{{PeerID: peer, Message: "a brick is not made yet"}},
		}),
		"GET /v1/cluster/unexplained": ok(api.Unexplained{
			Storage: []api.UnexplainedStorage{{PeerID: peer, Device: "/srv/d", BrickID: brick, Size: 1 << 30, VolumeName: "newer"}},
			Volumes: []api.UnexplainedVolume{volume}, Unsearched: []string{"gamma is offline"},
		}),
		"POST /v1/cluster/unexplained/adopt":                    ok(volume),
		"DELETE /v1/cluster/unexplained/" + idA + "/" + brickID: {status: http.StatusNoContent},
	} {
		p.on(route, r)
	}
}
