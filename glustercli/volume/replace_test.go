package volume

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
)

func TestABrickThatIsBeingReplacedCanStillBeNamed(t *testing.T) {
	peer := api.Peer{ID: uuid.New(), Name: "c"}
	old, successor := api.Brick{PeerID: peer.ID, Path: "/old"}, api.Brick{PeerID: peer.ID, Path: "/new"}
	v := api.Volume{Subvols: []api.Subvol{{Bricks: []api.Brick{successor}, ReplacedBricks: []api.Brick{old}}}}
	for name, want := range map[string]api.Brick{"c": successor, "c:/new": successor, "c:/old": old} {
		got, err := brickNamed(v, name, peerlist.List{peer})
		require.NoError(t, err)
		require.Equal(t, want, got, name)
	}
}
