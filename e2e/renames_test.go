package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// killBrick keeps a peer's brick from running until the returned function is called.
func killBrick(peer *pool.Peer, volume string) (restart func()) {
	pid, fault := peer.AwaitBrickOnline(volume).PID, peer.Break("glusterfsd")
	peer.Kill(pid)
	peer.AwaitBrick(volume, "the brick has ended", func(s api.BrickStatus) bool { return !s.Online })
	return func() {
		fault.Mend()
		peer.AwaitBrickOnline(volume)
	}
}

// syncing defines a shell function that writes and syncs some files.
const syncing = `synced() { text=$1; shift; for f; do echo "$text" | dd of="$f" conv=fsync; done; }; `

func holding(text string, names ...string) pool.Files {
	files := pool.Files{}
	for _, name := range names {
		files[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(text+"\n")))
	}
	return files
}

func TestRenamesThatADispersedBrickMissedKeepTheFilesOnWhichAnotherIsBehind(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`mkdir -p old/in left/in right/in gone/saved/in outer/inner/in; synced old old/in/stale removed`)
	p.AwaitHealth("coded", api.HealthHealthy)
	restartA := killBrick(a, "coded")
	changeThrough(p, b, "coded", 2, syncing+`synced new old/in/stale old/in/fresh left/in/l right/in/r gone/saved/in/s outer/inner/in/i`)
	restartC := killBrick(c, "coded")
	restartA()
	changeThrough(p, b, "coded", 2, `mv old new; mv left x; mv right left; mv x right; mkdir -p made/deep; mv gone/saved made/deep
		mv outer/inner inner; mv outer inner; rmdir gone; rm removed`)
	want, err := namesOn(t.Context(), b, volume)
	require.NoError(t, err)

	restartC()
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, want, a, b, c))
	defer killBrick(b, "coded")()
	readBack(p, a, "coded", holding("new", "new/in/stale", "new/in/fresh", "right/in/l", "left/in/r", "made/deep/saved/in/s", "inner/in/i"))
}

// While one brick is away, another ends as renames have reached only the third. What
// to do shows only once all three answer, and by then two of them run.
func TestRenamesThatWereCutShortBesideAnAbsentDispersedBrickKeepTheirFiles(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`mkdir d; cd d; mkdir tree; synced old stale first target`)
	p.AwaitHealth("coded", api.HealthHealthy)
	p.AwaitVoters(3)
	pid := a.AwaitBrickOnline("coded").PID
	a.StopDaemon()
	a.Kill(pid)
	changeThrough(p, b, "coded", 2, syncing+`cd d; mv first second; synced new stale fresh second source tree/file`)
	restartB, restartC := killBrick(b, "coded"), killBrick(c, "coded")
	inBrick(b, volume, `ln -sfn "$(readlink "$1")2" "$1"; cd d; mv stale stale2; mv fresh fresh2; mv second third; mv source target; mv tree tree2`,
		handleOf(idOn(b, volume, "d/tree")))
	restartB()
	restartC()
	// The bricks now have these names in mind.
	changeThrough(p, b, "coded", 2, `cd d; stat stale2 fresh2 third source target tree2 || true`)

	a.StartDaemon()
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:d", "d:d/tree", "f:d/fresh", "f:d/second", "f:d/stale", "f:d/target", "f:d/tree/file"}, a, b, c))
	files := holding("new", "d/fresh", "d/second", "d/stale", "d/target", "d/tree/file")
	for _, peer := range p.Peers {
		require.Equal(t, idOn(b, volume, "d/target"), idOn(peer, volume, "d/target"), peer.Name())
	}
	defer killBrick(b, "coded")()
	readBack(p, a, "coded", files)
}

func TestADispersedFileWhoseLinksWereRemovedOnDifferentBricksStaysRemoved(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`mkdir one two both; synced old one/link both/1; ln one/link two/link; ln both/1 both/2`)
	p.AwaitHealth("coded", api.HealthHealthy)
	restartA := killBrick(a, "coded")
	changeThrough(p, b, "coded", 2, `rm one/link both/1`)
	restartC := killBrick(c, "coded")
	restartA()
	changeThrough(p, b, "coded", 2, `rm two/link`)
	// This works only if the earlier mount ended before it recorded the directory's version.
	changeThrough(p, b, "coded", 2, `rm both/2 || true`)
	want, err := namesOn(t.Context(), b, volume)
	require.NoError(t, err)

	restartC()
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, want, a, b, c))
}

// A mount finds a brick only some seconds after its start.
func TestARenameThatARunningDispersedBrickMissedIsMadeBeforeTheNextHeal(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, `mkdir -p top/old/in`)
	p.AwaitHealth("coded", api.HealthHealthy)
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "off"})
	restartA := killBrick(a, "coded")
	changeThrough(p, b, "coded", 2, syncing+`synced new top/old/in/file`)
	restartA()
	reopen := c.ShutPort(uint16(c.AwaitBrickOnline("coded").Port))
	changeThrough(p, b, "coded", 2, `mv top/old top/new`)
	reopen()

	pool.Eventually(t, "c has the file under the new name", func(ctx context.Context) error {
		_, err := c.Try(ctx, "test", "-f", c.BrickIn(volume).Path+"/top/new/in/file")
		return err
	})
	setOptions(t, a, "coded", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:top", "d:top/new", "d:top/new/in", "f:top/new/in/file"}, a, b, c))
	defer killBrick(b, "coded")()
	readBack(p, a, "coded", holding("new", "top/new/in/file"))
}

// Once one of its two good fragments is gone, a file cannot be put back.
func TestRemovalsThatWereCutShortBesideAnAbsentDispersedBrickAreCompleted(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`mkdir d; cd d; synced old removed first replaced whole; synced new source`)
	p.AwaitHealth("coded", api.HealthHealthy)
	restartA := killBrick(a, "coded")
	changeThrough(p, b, "coded", 2, syncing+`cd d; mv first second; synced longer removed second replaced`)
	restartB, restartC := killBrick(b, "coded"), killBrick(c, "coded")
	var handles []string
	for _, name := range []string{"removed", "second", "replaced", "whole"} {
		handles = append(handles, handleOf(idOn(b, volume, "d/"+name)))
	}
	inBrick(b, volume, `rm "$@"; cd d; rm removed second whole; mv source replaced`, handles...)

	restartA()
	restartB()
	restartC()
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:d", "f:d/replaced", "f:d/whole"}, a, b, c))
	inBrick(c, volume, `test -s .glusterfs/set-aside/"${1##*/}".removed`, handles[0])
	defer killBrick(c, "coded")()
	readBack(p, a, "coded", holding("new", "d/replaced").With(holding("old", "d/whole")))
}

// The root can be healed with no mark, so such a file cannot wait there for an operator.
func TestADispersedFileInTheRootOnWhoseNameTooFewBricksAgreeGetsOne(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`synced kept file`)
	p.AwaitHealth("coded", api.HealthHealthy)
	a.Stop("coded")
	inBrick(b, volume, `mv file file2`)
	inBrick(c, volume, `mv file file3`)

	a.Start("coded")
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"f:file"}, a, b, c))
	defer killBrick(a, "coded")()
	readBack(p, b, "coded", holding("kept", "file"))
}

// This plants what a heal leaves that loses a brick between its lock and its lookup of a name.
func TestRemovedNamesThatAHealCopiedFromOneDispersedBrickStayRemoved(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, syncing+`mkdir d d/directory; synced old d/file d/kept; touch d/empty`)
	p.AwaitHealth("coded", api.HealthHealthy)
	restartA := killBrick(a, "coded")
	changeThrough(p, b, "coded", 2, `cd d; rm -r directory file empty`)
	restartB, restartC := killBrick(b, "coded"), killBrick(c, "coded")
	for _, name := range []string{"directory", "file", "empty"} {
		id := idOn(a, volume, "d/"+name)
		inBrick(b, volume, `mkdir -p "${2%/*}"
			if [ "$1" = directory ]; then mkdir new; ln -s "$4/$1" "$2"; else touch new; ln new "$2"; fi
			setfattr -n trusted.gfid -v "$3" new; mv new "d/$1"`,
			name, handleOf(id), fmt.Sprintf("0x%x", id[:]), "../.."+strings.TrimPrefix(handleOf(idOn(a, volume, "d")), ".glusterfs"))
	}

	restartA()
	restartB()
	restartC()
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:d", "f:d/kept"}, a, b, c))
}
