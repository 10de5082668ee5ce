package heal

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAResolutionIsCheckedBeforeItReachesTheTool(t *testing.T) {
	peer := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: "a"}}
	data := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, Host: "10.0.0.1", Path: "/data"}
	arbiter := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, Host: "10.0.0.1", Path: "/arbiter"}
	v := state.Volume{Name: "v", Subvols: []state.Subvol{{
		Kind: state.Replicate, Slots: []state.Slot{{BrickRef: data.BrickRef}, {BrickRef: arbiter.BrickRef, Arbiter: true}},
	}}}
	snap := store.NewSnapshot(peer, data, arbiter)

	type request = api.SplitBrainRequest
	for _, host := range []string{"a", "10.0.0.1", peer.ID.String()} {
		r, err := resolutionOf(snap, v, glfsheal.SourceBrick, request{Host: host, Brick: "/data/", File: "/two words"})
		require.NoError(t, err)
		require.Equal(t, glfsheal.Resolution{Policy: glfsheal.SourceBrick, Source: "10.0.0.1:/data", File: "/two words"}, r)
	}
	for _, test := range []struct {
		policy glfsheal.Policy
		req    request
		says   string
	}{
		{"granular-entry-heal-op", request{File: "/f"}, "no split-brain policy"},
		{glfsheal.BiggerFile, request{}, `"filename"`},
		{glfsheal.LatestMtime, request{File: "--xml"}, "starting with /"},
		{glfsheal.LatestMtime, request{File: "gfid:none"}, "starting with /"},
		{glfsheal.BiggerFile, request{File: "/a\x00b"}, "starting with /"},
		{glfsheal.SourceBrick, request{Host: "a"}, `"brickname"`},
		{glfsheal.SourceBrick, request{Host: "b", Brick: "/data"}, "has no brick"},
		{glfsheal.SourceBrick, request{Host: "a", Brick: "/arbiter"}, "is an arbiter"},
	} {
		_, err := resolutionOf(snap, v, test.policy, test.req)
		require.ErrorContains(t, err, test.says)
		require.Equal(t, http.StatusBadRequest, rest.StatusOf(err))
	}
}
