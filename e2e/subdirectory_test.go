package e2e

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	subdirectory = "/deep/app"
	printLog     = `cat "$1/$2.log"`
)

// mountSubdirectory mounts the subdirectory of the volume data, on a directory
// that lies on the client's own disk until then.
func mountSubdirectory(p *pool.Pool, source, dir string) {
	p.Client.Run("mkdir", dir)
	p.Client.Run("mount", "-t", "glusterfs", "-o", "log-file="+host.GlusterLogDir+"/"+path.Base(dir)+".log", source+subdirectory, dir)
}

// awaitConnections waits until the mount on dir reaches count bricks.
func awaitConnections(t *testing.T, p *pool.Pool, dir string, count int) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s reaches %d bricks", dir, count), func(context.Context) error {
		require.Contains(t, p.Client.Run("cat", "/proc/mounts"), " "+dir+" ", "the mount has ended")
		states := p.Client.Run("sh", "-c", `cat "$1"/.meta/graphs/active/data-client-*/private`, "sh", dir)
		if got := strings.Count(states, "\nconnected = 1\n"); got != count {
			return fmt.Errorf("it reaches %d", got)
		}
		return nil
	})
}

func TestASubdirectoryMountOutlastsABrickThatLacksItsDirectory(t *testing.T) {
	t.Parallel()
	for name, req := range map[string]api.VolumeCreateRequest{
		"a replica that returns": pool.Replica3("data"),
		"a deferred fragment":    {Name: "data", Size: pool.VolumeSize, Disperse: 3, DisperseRedundancy: 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, a, _, c := threePeers(t)
			if req.Disperse > 0 {
				c.PowerOff()
				p.AwaitLiveness()
			}
			a.CreateStarted(req)
			// That keeps the directory from the brick for as long as the scenario needs.
			setOptions(t, a, "data", map[string]string{selfHealOption(req): "off"})
			if req.Disperse == 0 {
				c.PowerOff()
				p.AwaitLiveness()
			}
			whole := p.Client.Mount(a, "data")
			p.Client.Run("mkdir", "-p", whole.Dir+subdirectory)
			whole.Unmount()
			mountSubdirectory(p, "a:data", "/mnt/bare")
			mountSubdirectory(p, "a:/data", "/mnt/early")
			// A volume that is named without a slash is fetched again only after a moment.
			awaitOutput(t, p.Client, "Volume file changed", printLog, host.GlusterLogDir, "bare")

			c.PowerOn()
			for _, dir := range []string{"/mnt/bare", "/mnt/early"} {
				awaitOutput(t, p.Client, "is not found", printLog, host.GlusterLogDir, path.Base(dir))
				awaitConnections(t, p, dir, 2)
			}
			mountSubdirectory(p, "a:/data", "/mnt/late")
			_, err := p.Client.Try(t.Context(), "sh", "-c", "mkdir /mnt/none && mount -t glusterfs a:/data/none /mnt/none")
			require.Error(t, err, "a directory that no brick has")

			a.CLI("volume", "reset", "data", selfHealOption(req))
			for _, dir := range []string{"/mnt/bare", "/mnt/early", "/mnt/late"} {
				awaitConnections(t, p, dir, 3)
			}
			volume := p.AwaitHealth("data", api.HealthHealthy)
			setOptions(t, a, "data", map[string]string{selfHealOption(req): "off"})
			p.Client.Run("dd", "if=/dev/urandom", "of=/mnt/early/file", "bs=4k", "count=1", "conv=fsync")
			c.Run("test", "-s", c.BrickIn(volume).Path+subdirectory+"/file")
			a.CLI("volume", "reset", "data", selfHealOption(req))
		})
	}
}

func selfHealOption(req api.VolumeCreateRequest) string {
	if req.Disperse > 0 {
		return "disperse.self-heal-daemon"
	}
	return "replicate.self-heal-daemon"
}

func TestASubdirectoryMountReachesReplacedAndAddedBricks(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	p.Client.Run("mkdir", "-p", p.Client.Mount(a, "data").Dir+subdirectory)
	mountSubdirectory(p, "a:/data", "/mnt/app")
	p.Client.WriteFile("/mnt/app/first", "1")

	a.CLI("-y", "volume", "replace-brick", "data", "c:"+c.BrickIn(volume).Path)
	volume = p.AwaitHealth("data", api.HealthHealthy)
	awaitConnections(t, p, "/mnt/app", 3)
	c.Run("test", "-s", c.BrickIn(volume).Path+subdirectory+"/first")

	_, err := a.API.ExpandVolume(t.Context(), "data", api.VolumeExpandRequest{Distribute: 2})
	require.NoError(t, err)
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	p.Client.Run("sh", "-c", "cd /mnt/app && mkdir $(seq 10) new && cd new && touch $(seq 40) && cat ../first")
	added := a.Volume("data").Subvols[1].Bricks[0]
	for _, peer := range p.Peers {
		if peer.ID == added.PeerID {
			require.NotEmpty(t, peer.Run("ls", added.Path+subdirectory+"/new"))
		}
	}
}
