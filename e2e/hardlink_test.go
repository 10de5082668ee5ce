package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// linksOn lists all that a peer's brick holds, parked names included, with the
// link count and length of each file.
func linksOn(peer *pool.Peer, volume api.Volume) string {
	return peer.Run("sh", "-ec", `cd "$0"; find . -mindepth 1 \( -name .glusterfs -prune \) -o -type d ! -name '.glusterfs-*' -printf '%P/\n' \
		-o ! -type d -printf '%P %n %s\n' | sort`, peer.BrickIn(volume).Path)
}

func TestLinksThatWereRemovedWhileAPeerWasOffStayRemoved(t *testing.T) {
	p, a, b, c := threePeers(t)
	volumes := []api.Volume{a.CreateStarted(pool.Replica3("data")), a.CreateStarted(disperse3("coded"))}
	for _, volume := range volumes {
		changeThrough(p, a, volume.Name, 3, `mkdir -p old/below gone other
			for i in $(seq 10); do echo $i >kept-$i; ln kept-$i one-$i; ln kept-$i two-$i; ln kept-$i other/three-$i; done
			ln -s target symlink; ln -P symlink symlink-1; ln -P symlink symlink-2
			echo both >first; ln first second
			echo shared >shared; ln shared replaced-1; ln shared replaced-2
			echo inside >old/below/file; echo saved >gone/saved`)
		p.AwaitHealth(volume.Name, api.HealthHealthy)
	}
	p.AwaitVoters(3)
	for _, volume := range volumes {
		inBrick(c, volume, "true")
	}
	c.PowerOff()
	p.AwaitLiveness()
	for _, volume := range volumes {
		changeThrough(p, a, volume.Name, 2, `for i in $(seq 10); do rm one-$i two-$i other/three-$i; done; rm symlink-*
			mv first first-renamed; mv second second-renamed
			for i in 1 2; do echo new >new; mv new replaced-$i; done
			mv old other/new; mv gone/saved .; rmdir gone`)
	}
	want := map[string]string{"data": linksOn(a, volumes[0]), "coded": linksOn(a, volumes[1])}

	c.PowerOn()
	for _, volume := range volumes {
		p.AwaitHealth(volume.Name, api.HealthHealthy)
		for _, peer := range []*pool.Peer{c, a, b} {
			require.Equal(t, want[volume.Name], linksOn(peer, volume), "%s on %s", volume.Name, peer.Name())
		}
	}
	a.PowerOff()
	p.AwaitLiveness()
	for _, volume := range volumes {
		changeThrough(p, b, volume.Name, 2, `test ! -e two-1; test "$(cat other/new/below/file saved replaced-2 | xargs)" = "inside saved new"`)
	}
}
