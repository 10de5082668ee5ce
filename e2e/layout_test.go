package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// The directory's name hashes to the added subvolume, so listings lose it unless
// that has it. While its replicas differ in gfid, a lookup says that it is absent.
func TestAnExpansionHidesNoDirectoryThatFailsMeanwhileOrThatAPowerCutFollows(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	files := fill(p, a, "data", 9)
	gfid := b.Run("sh", "-c", `cd "$0" && getfattr --only-values -n trusted.gfid seed-9 | base64`, b.BrickIn(volume).Path)
	inBrick(b, volume, `setfattr -n trusted.gfid -v 0x0123456789ab4def8123456789abcdef seed-9`)

	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2})
	awaitHeld(t, a, "data", api.ReasonLayoutPending, `"/seed-9": no such file`)
	inBrick(b, volume, `setfattr -n trusted.gfid -v "0s$1" seed-9`, gfid)
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)

	for _, peer := range p.Peers {
		peer.PowerOff()
	}
	pool.PowerOn(a, b, c)
	p.AwaitHealth("data", api.HealthHealthy)
	m := p.Client.Mount(a, "data")
	require.Equal(t, "seed-9", p.Client.Run("ls", m.Dir))
	m.RequireFiles(files)
}
