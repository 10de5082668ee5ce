package e2e

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// plantUnhealed makes on a new brick what a heal leaves there if a power cut
// takes the survivors' marks: the name and the id of a file, and a length of zeros.
func plantUnhealed(from, to *pool.Peer, volume api.Volume, name, length string) {
	id := idOn(from, volume, name)
	inBrick(to, volume, `truncate -s "$2" "$1"; setfattr -n trusted.gfid -v "0x$3" "$1"; mkdir -p "${4%/*}"; ln "$1" "$4"`,
		name, length, hex.EncodeToString(id[:]), handleOf(id))
}

func TestARebuildThatAPowerCutRobbedOfItsMarksHealsEveryFileAgain(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	rebuilt := map[string]api.Volume{}
	for _, request := range []api.VolumeCreateRequest{pool.Replica3("plain"), {Name: "arbitrated", Size: pool.VolumeSize, Replica: 2, Arbiter: 1}} {
		created := a.CreateStarted(placedOn(request, a, b, c))
		m := p.Client.Mount(a, request.Name)
		m.AwaitBricks(3)
		m.Write(1, 3)
		p.Client.Run("sh", "-ec", `cd "$1"; ln -s seed-1 link; for f in empty zeroed; do dd if=/dev/urandom of=$f bs=300k count=1 conv=fsync; done`, "sh", m.Dir)
		m.Unmount()
		p.AwaitHealth(request.Name, api.HealthHealthy)
		setOptions(t, a, request.Name, map[string]string{"cluster.self-heal-daemon": "off"})

		rebuilt[request.Name] = replaceBrick(t, a, created.Subvols[0].Bricks[1])
		d.AwaitBrickOnline(request.Name)
		source := ownerOf(p, created.Subvols[0].Bricks[0])
		plantUnhealed(source, d, rebuilt[request.Name], "empty", "0")
		plantUnhealed(source, d, rebuilt[request.Name], "zeroed", "300k")
	}

	// The reboot is all that tells of the loss.
	p.AwaitVoters(3)
	d.PowerOff()
	d.PowerOn()
	p.AwaitLiveness()
	for name, volume := range rebuilt {
		first := volume.Subvols[0].Bricks[0]
		files, err := ownerOf(p, first).Checksums(t.Context(), first.Path)
		require.NoError(t, err)
		require.Len(t, files, 5)
		setOptions(t, a, name, map[string]string{"cluster.self-heal-daemon": "on"})
		p.AwaitHealth(name, api.HealthHealthy)
		d.RequireFiles(d.BrickIn(volume).Path, files)
		ownerOf(p, first).RequireFiles(first.Path, files)
	}
}
