package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// beginChange plants what a client writes to a replica before it changes names in "dir".
func beginChange(volume api.Volume, names string, peers ...*pool.Peer) {
	for _, peer := range peers {
		inBrick(peer, volume, `setfattr -n trusted.afr.dirty -v 0x000000000000000000000001 dir
			cd .glusterfs/indices; mkdir -p dirty entry-changes/$1; touch dirty/$1; cd entry-changes/$1; touch $2`, idOn(peer, volume, "dir").String(), names)
	}
}

func requireLinks(t *testing.T, p *pool.Pool, volume api.Volume, want string) {
	t.Helper()
	p.AwaitHealth(volume.Name, api.HealthHealthy)
	for _, brick := range pool.Bricks(volume) {
		if brick.Type != api.BrickArbiter {
			require.Equal(t, want, linksOn(ownerOf(p, brick), volume), brick.Path)
		}
	}
}

func TestARenameOverAFileThatReachedOneReplicaWhileAnotherWasAwayIsUndone(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir")
	stopBrick(c, m)
	inDir(p.Client, m.Dir+"/dir", "echo 1 >old; echo 22 >new; mkdir from to from/moved; echo 333 >from/moved/file; sync old new")
	m.Unmount()

	beginChange(volume, "old new from", a, b)
	inBrick(a, volume, `mv dir/new dir/old; rm $1`, handleOf(idOn(a, volume, "dir/old")))
	// So is one of a directory to another parent.
	for _, peer := range []*pool.Peer{a, b} {
		inBrick(peer, volume, `setfattr -n trusted.afr.dirty -v 0x000000000000000000000001 dir/from dir/to
			cd .glusterfs/indices/entry-changes; mkdir -p $1; touch $1/moved ../dirty/$1`, idOn(a, volume, "dir/to").String())
	}
	inBrick(b, volume, `mv dir/from/moved dir/to; ln -sfn ../../${1#*/}/moved $2`, handleOf(idOn(b, volume, "dir/to")), handleOf(idOn(b, volume, "dir/from/moved")))
	c.StartDaemon()

	p.AwaitHealth("data", api.HealthHealthy)
	first := linksOn(a, volume)
	require.Regexp(t, `^dir/\ndir/from/\n(dir/from/moved/\ndir/from/moved/file 2 4\n)?dir/new 2 3\ndir/old 2 2\ndir/to/(\ndir/to/moved/\ndir/to/moved/file 2 4)?$`, first)
	require.Len(t, regexp.MustCompile("moved/file").FindAllString(first, -1), 1)
	requireLinks(t, p, volume, first)
}

func TestARemovalThatReachedTheOnlyBrickWithTheContentsLeavesNoEmptyFile(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(arbitrated("data", 300*pool.MiB))
	bricks := volume.Subvols[0].Bricks
	first, second, arbiter := ownerOf(p, bricks[0]), ownerOf(p, bricks[1]), ownerOf(p, bricks[2])
	m := p.Client.Mount(first, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir")
	stopBrick(second, m)
	inDir(p.Client, m.Dir+"/dir", "echo 1 | tee kept >gone; sync kept gone")
	m.Unmount()

	beginChange(volume, "gone", first, arbiter)
	inBrick(first, volume, `rm dir/gone $1`, handleOf(idOn(first, volume, "dir/gone")))
	second.StartDaemon()

	requireLinks(t, p, volume, "dir/\ndir/kept 2 2")
}

func TestAChangeThatWasCutShortBringsNoNameBackToTwoReplicas(t *testing.T) {
	p, a, b, _ := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(2)
	inDir(p.Client, m.Dir, "mkdir dir; echo 1 | tee dir/gone >dir/old")
	brick := b.AwaitBrickOnline("data").PID
	b.KillDaemon()
	b.Kill(brick)
	m.AwaitBricks(1)
	inDir(p.Client, m.Dir+"/dir", "rm gone; mv old new")
	m.Unmount()

	beginChange(volume, "other", a)
	b.StartDaemon()

	requireLinks(t, p, volume, "dir/\ndir/new 2 2")
}

func TestAReplicaThatWasOnlyCutOffBringsNoRemovedNameBack(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.Create(pool.Replica3("data"))
	// Set later, it would give the healers a second graph, and the first would log the disconnect.
	setOptions(t, a, "data", map[string]string{"network.ping-timeout": "3"})
	a.Start("data")
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir; echo 1 | tee dir/gone >dir/old")
	awaitHealers := func(logged string) {
		for _, peer := range []*pool.Peer{a, b} {
			awaitOutput(t, peer.Node, logged, `grep "$2" "$1/glustershd.log"`, host.LogDir, slotOf(volume, c))
		}
	}
	awaitHealers("Connected, attached")
	c.CutLink()
	inDir(p.Client, m.Dir+"/dir", "rm gone; mv old new")
	awaitHealers("disconnected from client")

	beginChange(volume, "other", a, b)
	c.RestoreLink()

	requireLinks(t, p, volume, "dir/\ndir/new 2 2")
}

// The returning brick has noted the name too, so it takes both others to overrule it.
func TestAMergeWaitsForADaemonThatIsDownWhileItsBrickRuns(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "mkdir dir; echo 1 >dir/gone")
	p.AwaitVoters(3)
	// The pool's records stay in reach, and c's brick cannot start.
	brick, fault := c.AwaitBrickOnline("data").PID, c.Break("glusterfsd")
	c.Kill(brick)
	m.AwaitBricks(2)
	inDir(p.Client, m.Dir, "rm dir/gone")
	b.KillDaemon()
	beginChange(volume, "gone", a, b, c)
	inBrick(c, volume, "test -e dir/gone || mv .glusterfs-anonymous-inode-*/* dir/gone")
	fault.Mend()
	m.AwaitBricks(3)

	c.AwaitLogged(0, "heals wait until the daemons of all replicas answer")
	b.StartDaemon()

	requireLinks(t, p, volume, "dir/")
}

func TestAReplicaOnWhichARenameWasUndoneDoesNotPassForAWholeCopy(t *testing.T) {
	p, a, b, _ := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	bricks := volume.Subvols[0].Bricks
	first, second := ownerOf(p, bricks[0]), ownerOf(p, bricks[1])
	changeThrough(p, a, "data", 2, "mkdir -p dir/old; echo 1 >dir/old/file; sync dir/old/file")
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	a.Stop("data")
	beginChange(volume, "old new", second)
	inBrick(second, volume, `mv dir/old dir/new; ln -sfn ../../${1#*/}/new $2`, handleOf(idOn(second, volume, "dir")), handleOf(idOn(second, volume, "dir/old")))
	a.Start("data")
	awaitOutput(t, second.Node, "parked", `test -e "$1"/dir/new || echo parked`, bricks[1].Path)

	_, err := first.API.ReplaceBrick(t.Context(), "data", replacementOf(bricks[0]))
	require.Error(t, err)
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})
	requireLinks(t, p, volume, "dir/\ndir/old/\ndir/old/file 2 2")
}
