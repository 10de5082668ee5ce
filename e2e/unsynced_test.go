package e2e

import (
	"context"
	"path"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// These scenarios plant what power cuts leave of changes that GlusterFS does not
// sync. A real cut takes them only within seconds.

// idOn reads the id of a file from a peer's brick.
func idOn(peer *pool.Peer, volume api.Volume, name string) uuid.UUID {
	attribute := peer.Run("getfattr", "--absolute-names", "-e", "hex", "-n", "trusted.gfid", path.Join(peer.BrickIn(volume).Path, name))
	_, hex, _ := strings.Cut(strings.TrimSpace(attribute), "=0x")
	return uuid.MustParse(hex)
}

// handleOf is the path, in a brick, of the link by which a file is found from its id.
func handleOf(id uuid.UUID) string {
	return path.Join(".glusterfs", id.String()[:2], id.String()[2:4], id.String())
}

// inBrick runs a script in a peer's brick, and syncs what it changed.
func inBrick(peer *pool.Peer, volume api.Volume, script string, args ...string) {
	peer.Run(append([]string{"sh", "-ec", `cd "$0"; ` + script + "; sync -f .", peer.BrickIn(volume).Path}, args...)...)
}

func TestAFileThatAPowerCutTookFromOneReplicaIsMadeAgain(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	files := writeThrough(p, a, "data", 1)
	p.AwaitHealth("data", api.HealthHealthy)
	const name = "seed-1/file-0001"
	require.Contains(t, files, name)
	inBrick(c, volume, `rm "$1" "$2"`, name, handleOf(idOn(c, volume, name)))
	c.PowerOff()
	p.AwaitLiveness()
	c.PowerOn()

	pool.Eventually(t, "c has the file again", func(ctx context.Context) error {
		_, err := c.Try(ctx, "test", "-e", path.Join(c.BrickIn(volume).Path, name))
		return err
	})
	p.AwaitHealth("data", api.HealthHealthy)
	c.RequireFiles(c.BrickIn(volume).Path, files)
}

func TestADispersedDirectoryOnWhichNoTwoBricksAgreeGetsItsNewestAttributes(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	files := writeThrough(p, a, "coded", 1)
	p.AwaitHealth("coded", api.HealthHealthy)
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "off"})
	for peer, version := range map[*pool.Peer]string{a: "20", b: "22", c: "06"} {
		inBrick(peer, volume, `setfattr -n user.note -v "v$1" seed-1
			setfattr -n trusted.ec.version -v "0x000000000000002100000000000000$1" seed-1
			setfattr -n trusted.ec.dirty -v 0x00000000000000000000000000000002 seed-1
			touch ".glusterfs/indices/xattrop/$2"`, version, idOn(peer, volume, "seed-1").String())
	}
	m := p.Client.Mount(a, "coded")
	require.Error(t, m.TryFiles(t.Context(), files))
	m.Unmount()

	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "on"})
	c.Kill(c.AwaitBrickOnline("coded").PID) // Its start has the peer look at the backlog.
	p.AwaitHealth("coded", api.HealthHealthy)
	m = p.Client.Mount(a, "coded")
	m.RequireFiles(files)
	require.Equal(t, "v22", p.Client.Run("getfattr", "--absolute-names", "--only-values", "-n", "user.note", m.Dir+"/seed-1"))
}

func TestADispersedFileThatOneBrickLostHealsThoughTheOthersDifferInItsTimes(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	m := p.Client.Mount(a, "coded")
	m.AwaitBricks(3)
	p.Client.Run("sh", "-c", `: >"$1"`, "sh", m.Dir+"/empty")
	m.Unmount()
	p.AwaitHealth("coded", api.HealthHealthy)
	id := idOn(a, volume, "empty")
	inBrick(b, volume, `rm empty "$1"`, handleOf(id))
	for _, peer := range []*pool.Peer{a, c} {
		inBrick(peer, volume, `setfattr -n trusted.ec.version -v 0x00000000000000000000000000000000 empty
			setfattr -n trusted.ec.dirty -v 0x00000000000000000000000000000002 empty
			touch ".glusterfs/indices/xattrop/$1"`, id.String())
	}
	inBrick(c, volume, `setfattr -n trusted.glusterfs.mdata -v "$1" empty`, "0x010000000000000000"+strings.Repeat("000000006b334bb2000000000b7e5c37", 3))

	c.Kill(c.AwaitBrickOnline("coded").PID) // Its start has the peer look at the backlog.
	p.AwaitHealth("coded", api.HealthHealthy)
	require.Equal(t, id, idOn(b, volume, "empty"))
}
