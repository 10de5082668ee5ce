package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// stopBrick ends a peer's daemon and brick. Unlike after a power cut, mounts know at once.
func stopBrick(peer *pool.Peer, m *pool.Mount) {
	brick := peer.AwaitBrickOnline("data").PID
	peer.KillDaemon()
	peer.Kill(brick)
	m.AwaitBricks(2)
}

// Peers are restarted in turn, with no wait for heals. In the end each brick blames the others.
func TestNamesRemovedWhileEachReplicaWasAwayInTurnStayRemoved(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	// With no brick a source, only a mount that has the directory in its cache can change it.
	m := p.Client.Mount(a, "data", "entry-timeout=600", "attribute-timeout=600")
	m.AwaitBricks(3)
	p.Client.Run("sh", "-ec", `cd "$0"; mkdir dir; cd dir
		for peer in a b c; do mkdir old-$peer; echo 1 | tee old-$peer/file gone-$peer replaced-$peer moved-$peer; echo 22 >new-$peer; done`, m.Dir)

	for _, peer := range p.Peers {
		stopBrick(peer, m)
		p.Client.Run("sh", "-ec", `cd "$0"/dir; unlink gone-$1
			mv -T old-$1 renamed-$1; mv -T new-$1 replaced-$1; mv -T moved-$1 to-$1`, m.Dir, peer.Name())
		peer.StartDaemon()
		p.AwaitVoters(3)
		m.AwaitBricks(3)
	}
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})

	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Equal(t, `dir/
dir/renamed-a/
dir/renamed-a/file 2 2
dir/renamed-b/
dir/renamed-b/file 2 2
dir/renamed-c/
dir/renamed-c/file 2 2
dir/replaced-a 2 3
dir/replaced-b 2 3
dir/replaced-c 2 3
dir/to-a 2 2
dir/to-b 2 2
dir/to-c 2 2`, linksOn(peer, volume), peer.Name())
	}
}

// A client dies in the middle of a rename, which leaves the directory dirty.
func TestAChangeThatWasCutShortBringsNoRemovedNameBack(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	p.Client.Run("sh", "-ec", `cd "$0"; mkdir -p dir/old; echo 1 | tee dir/gone dir/old/file`, m.Dir)

	stopBrick(c, m)
	p.Client.Run("rm", m.Dir+"/dir/gone")
	m.Unmount()
	dir, old := idOn(a, volume, "dir"), idOn(a, volume, "dir/old")
	for _, peer := range []*pool.Peer{a, b} {
		inBrick(peer, volume, `setfattr -n trusted.afr.dirty -v 0x000000000000000000000001 dir
			touch .glusterfs/indices/entry-changes/$1/old .glusterfs/indices/entry-changes/$1/new`, dir.String())
	}
	inBrick(a, volume, `mv dir/old dir/new; ln -sfn ../../${1#*/}/new $2`, handleOf(dir), handleOf(old))
	c.StartDaemon()

	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Equal(t, "dir/\ndir/old/\ndir/old/file 2 2", linksOn(peer, volume), peer.Name())
	}
}

// The self-heal daemons can be back at a brick before its daemon has heard from any other.
func TestABrickWhoseDaemonIsStillCutOffBringsNoRemovedNameBack(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"network.ping-timeout": "3"})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir; touch dir/gone")

	c.CutLink()
	m.AwaitBricks(2)
	inDir(p.Client, m.Dir, "rm dir/gone")
	m.Unmount()
	p.AwaitLiveness()
	for _, peer := range []*pool.Peer{a, b} {
		inBrick(peer, volume, `setfattr -n trusted.afr.dirty -v 0x000000000000000000000001 dir`)
	}
	c.Run("nft", "add table inet cut; add chain inet cut output { type filter hook output priority 0; }; add rule inet cut output tcp dport 24008 drop")
	logged := len(c.Console())
	c.RestoreLink()
	c.AwaitLogged(logged, "heals wait")
	c.Run("nft", "delete table inet cut")

	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Equal(t, "dir/", linksOn(peer, volume), peer.Name())
	}
}

// A rename onto such a link would do nothing on that brick, and leave the old name there.
func TestAReturningBrickDropsRemovedHardLinksBeforeItServes(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "echo 1 >file; ln file kept; ln file one; ln file two")
	stopBrick(c, m)
	inDir(p.Client, m.Dir, "rm one two")
	m.Unmount()
	c.StartDaemon()

	c.AwaitBrickOnline("data")
	require.Equal(t, "file 3 2\nkept 3 2", linksOn(c, volume))
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("data", api.HealthHealthy)
}

// The first rename fails on c, which lacks the file. The second moves c's old one.
func TestAFileThatIsRenamedTwiceBeforeAReplicaHasItHealsUnderItsLastName(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	// A lookup would heal the name. By default the kernel makes none for a second.
	m := p.Client.Mount(a, "data", "entry-timeout=600", "attribute-timeout=600")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir from to; echo old >from/name")
	stopBrick(c, m)
	inDir(p.Client, m.Dir, "echo newer >from/next; sync from/next")
	c.StartDaemon()
	c.AwaitBrickOnline("data")
	m.AwaitBricks(3)
	// Unlike mv, this does not look the new name up again.
	inDir(p.Client, m.Dir, `perl -e 'rename "from/next", "from/name" and rename "from/name", "to/name" or die $!'`)
	require.Equal(t, "from/\nto/\nto/name 2 4", linksOn(c, volume))

	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, "from/\nto/\nto/name 2 6", linksOn(c, volume))
	changeThrough(p, a, "data", 3, "grep -x newer to/name")
}

func TestADirectoryThatAHealMadeTwiceEndsWholeUnderItsName(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	p.Client.Run("sh", "-ec", `cd "$0"; mkdir -p dir/below; echo 1 | tee dir/below/file dir/later`, m.Dir)
	stopBrick(c, m)
	m.Unmount()

	// Each copy gets a file that the other lacks.
	dir, parking := idOn(c, volume, "dir"), volume.ID
	parking[0] ^= 1
	inBrick(c, volume, `mkdir -p $1 $(dirname $4); setfattr -n trusted.gfid -v 0x$(basename $4 | tr -d -) $1
		ln -sfn ../../00/00/00000000-0000-0000-0000-000000000001/$1 $4
		mv dir $1/$2; ln -sfn ../../${4#*/}/$2 $3
		mkdir dir; setfattr -n trusted.gfid -v 0x$(echo $2 | tr -d -) dir; mv $1/$2/later dir`,
		".glusterfs-anonymous-inode-"+volume.ID.String(), dir.String(), handleOf(dir), handleOf(parking))
	// A client that has a file open goes on writing to its inode.
	inode := func() string { return c.Run("stat", "-c", "%i %w", c.BrickIn(volume).Path+"/dir/later") }
	before := inode()
	c.StartDaemon()

	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, "dir/\ndir/below/\ndir/below/file 2 2\ndir/later 2 2", linksOn(c, volume))
	require.Equal(t, "1", c.Run("cat", c.BrickIn(volume).Path+"/"+handleOf(dir)+"/below/file"))
	require.Equal(t, before, inode())
}
