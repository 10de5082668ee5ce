package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// namesOn lists the type and path of all that a peer's brick holds.
func namesOn(ctx context.Context, peer *pool.Peer, volume api.Volume) ([]string, error) {
	found, err := peer.Try(ctx, "sh", "-ec", `cd "$1"; find . -mindepth 1 -name .glusterfs -prune -o -printf '%y:%P\n' | sort`, "sh", peer.BrickIn(volume).Path)
	return strings.Fields(found.Stdout), err
}

func haveNames(ctx context.Context, volume api.Volume, want []string, peers ...*pool.Peer) error {
	var errs []error
	for _, peer := range peers {
		got, err := namesOn(ctx, peer, volume)
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			err = fmt.Errorf("the names on %s (+) differ:\n%s", peer.Name(), diff)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// changeThrough runs a script in a new mount that reaches so many bricks.
func changeThrough(p *pool.Pool, via *pool.Peer, volume string, bricks int, script string) {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	m.AwaitBricks(bricks)
	p.Client.Run("sh", "-ec", `cd "$1"; `+script, "sh", m.Dir)
}

// forgetHeal plants what a heal of a directory leaves if it is cut short: the
// same version on all bricks, and no mark. Its entry in the index stays, because
// a running brick that remembers one does not make it again.
func forgetHeal(volume api.Volume, dir string, peers ...*pool.Peer) {
	for _, peer := range peers {
		inBrick(peer, volume, `setfattr -n trusted.ec.version -v 0x00000000000010000000000000001000 "$1"
			setfattr -n trusted.ec.dirty -v 0x00000000000000000000000000000000 "$1"`, dir)
	}
}

func TestChangesOfNamesThatReachedTooFewDispersedBricksAreUndoneAndLostOnesMadeAgain(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	files := writeThrough(p, a, "coded", 1)
	changeThrough(p, a, "coded", 3, `mkdir create mkdir link rename replace lost lost/empty
		touch create/stray link/file rename/file replace/one replace/two; mkdir mkdir/stray; ln -s target lost/link`)
	p.AwaitHealth("coded", api.HealthHealthy)
	a.Stop("coded")
	for _, peer := range []*pool.Peer{a, c} {
		inBrick(peer, volume, `rm create/stray "$1" "$2"; rmdir mkdir/stray`,
			handleOf(idOn(peer, volume, "create/stray")), handleOf(idOn(peer, volume, "mkdir/stray")))
	}
	want, err := namesOn(t.Context(), a, volume)
	require.NoError(t, err)
	one := idOn(a, volume, "replace/one")
	inBrick(b, volume, `ln link/file link/stray; mv rename/file rename/stray; cd replace; mv one x; mv two one; mv x two`)
	inBrick(c, volume, `rmdir lost/empty; find .glusterfs -samefile lost/link -delete; rm lost/link "$1"`, handleOf(idOn(c, volume, "lost/empty")))

	a.Start("coded")
	pool.Eventually(t, "all bricks have the same names", func(ctx context.Context) error { return haveNames(ctx, volume, want, a, b, c) })
	p.AwaitHealth("coded", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Equal(t, one, idOn(peer, volume, "replace/one"), peer.Name())
	}
	loseAndReadBack(p, b, a, "coded", files)
}

func TestADispersedFileOnWhoseNameTooFewBricksAgreeIsKeptAndNamed(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	changeThrough(p, a, "coded", 3, `mkdir d; echo kept | dd of=d/file conv=fsync`)
	p.AwaitHealth("coded", api.HealthHealthy)
	a.Stop("coded")
	inBrick(b, volume, `mv d/file d/file2`)
	inBrick(c, volume, `mv d/file d/file3`)
	a.Start("coded")
	awaitHeld(t, a, "coded", api.ReasonHealPending, `a heal would remove it: "/d/file`)

	inBrick(b, volume, `mv d/file2 d/file`)
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:d", "f:d/file"}, a, b, c))
	loseAndReadBack(p, a, b, "coded", pool.Files{"d/file": fmt.Sprintf("%x", sha256.Sum256([]byte("kept\n")))})
}

func TestNoPeerOrdersAHealThatIsKnownToDestroyADispersedFile(t *testing.T) {
	p := sparePool(t, 4, "0")
	volume := p.Peers[0].CreateStarted(placedOn(disperse3("coded"), p.Peers[:3]...))
	// The first brick's peer compares the names.
	bricks := volume.Subvols[0].Bricks
	first, second, third := ownerOf(p, bricks[0]), ownerOf(p, bricks[1]), ownerOf(p, bricks[2])
	owners := []*pool.Peer{first, second, third}
	changeThrough(p, first, "coded", 3, `mkdir d; echo kept | dd of=d/file conv=fsync; echo torn | dd of=stuck conv=fsync`)
	p.AwaitHealth("coded", api.HealthHealthy)
	p.AwaitVoters(3)
	first.Stop("coded")
	for i, peer := range owners {
		// No two fragments of the other file agree, so it stays in each backlog.
		inBrick(peer, volume, `mv d/file "d/file$1"; truncate -s "$1"K stuck; touch .glusterfs/indices/xattrop/"$2"
			setfattr -n trusted.ec.version -v 0x00000000000001"$1"000000000000001"$1"0 stuck
			setfattr -n trusted.ec.dirty -v 0x00000000000000020000000000000002 stuck`, fmt.Sprint(i+1), idOn(peer, volume, "stuck").String())
	}
	first.Start("coded")
	const cause = `a heal would remove it: "/d/file`
	awaitHeld(t, first, "coded", api.ReasonHealPending, cause)
	// Each comparison has the first peer begin its wait for a stall anew.
	second.AwaitLogged(0, "the heal backlog does not shrink")
	third.AwaitLogged(0, "the heal backlog does not shrink")
	for _, peer := range owners {
		require.NotContains(t, peer.Console(), "starting a full heal", peer.Name())
	}
	requireRefusal(t, p.Peers[3].API.Heal(t.Context(), "coded", true), "would destroy a file", cause)
	require.NoError(t, first.API.Heal(t.Context(), "coded", false))
	_, err := first.API.ReplaceBrick(t.Context(), "coded", replacementOf(bricks[2]))
	require.ErrorContains(t, err, cause)

	first.StopDaemon()
	for _, peer := range owners[1:] {
		peer.StopDaemon()
		peer.StartDaemon()
	}
	pool.Eventually(t, "the others still refuse", func(ctx context.Context) error {
		err := second.API.Heal(ctx, "coded", true)
		require.Error(t, err)
		if !strings.Contains(err.Error(), cause) {
			return err
		}
		return nil
	})

	for i, peer := range owners {
		inBrick(peer, volume, `mv "d/file$1" d/file`, fmt.Sprint(i+1))
	}
	first.StartDaemon()
	changeThrough(p, second, "coded", 3, `rm stuck`)
	p.AwaitHealth("coded", api.HealthHealthy)
	require.NoError(t, second.API.Heal(t.Context(), "coded", true))
	readBack(p, second, "coded", pool.Files{"d/file": fmt.Sprintf("%x", sha256.Sum256([]byte("kept\n")))})
}

func TestADispersedRebuildWhoseHealWasCutShortEndsOnlyWithEveryName(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	volume := a.CreateStarted(placedOn(disperse3("spread"), a, b, c))
	files := writeThrough(p, a, "spread", 1)
	// An unmount can leave marks on the files, and those would tell of them.
	for _, peer := range []*pool.Peer{a, b} {
		pool.Eventually(t, "nothing is marked on "+peer.Name(), func(ctx context.Context) error {
			_, err := peer.Try(ctx, "sh", "-c", `! ls "$1"/.glusterfs/indices/xattrop | grep -v ^xattrop-`, "sh", peer.BrickIn(volume).Path)
			return errors.Join(err, a.API.Heal(ctx, "spread", false))
		})
	}
	want, err := namesOn(t.Context(), a, volume)
	require.NoError(t, err)
	setOptions(t, a, "spread", map[string]string{"cluster.self-heal-daemon": "off"})
	volume = replaceBrick(t, a, c.BrickIn(volume))
	// Even so the root is healed, as each daemon finds the new brick.
	pool.Eventually(t, "d has the directory", func(ctx context.Context) error {
		_, err := d.Try(ctx, "getfattr", "-n", "trusted.gfid", path.Join(d.BrickIn(volume).Path, "seed-1"))
		return err
	})

	forgetHeal(volume, "seed-1", d, a, b)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:seed-1"}, d))
	setOptions(t, a, "spread", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("spread", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, want, a, b, d))
	loseAndReadBack(p, a, d, "spread", files)
}

func TestAnOptionChangeInTheHealOfADispersedDirectoryLeavesItsMarks(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("spread"))
	const count = 1000
	changeThrough(p, a, "spread", 3, fmt.Sprintf(`mkdir many; cd many; seq %d | xargs mkfifo`, count))
	p.AwaitHealth("spread", api.HealthHealthy)
	pid, fault := c.AwaitBrickOnline("spread").PID, c.Break("glusterfsd")
	c.Kill(pid)
	changeThrough(p, a, "spread", 2, `rm many/*`)
	fault.Mend()
	pool.Eventually(t, "the heal has begun", func(ctx context.Context) error {
		_, err := c.Try(ctx, "sh", "-c", `test "$(ls "$1" | wc -l)" -lt "$2"`, "sh", path.Join(c.BrickIn(volume).Path, "many"), fmt.Sprint(count))
		return err
	})

	// This drops the graphs of the self-heal daemons.
	setOptions(t, a, "spread", map[string]string{"disperse.shd-max-threads": "2"})
	p.AwaitHealth("spread", api.HealthHealthy)
	require.NoError(t, haveNames(t.Context(), volume, []string{"d:many"}, a, b, c))
	for _, peer := range p.Peers {
		require.NotContains(t, peer.Console(), "differ in their names with no mark", peer.Name())
	}
}

// A client records a directory's version after the change, and marks nothing while all bricks answer.
func TestADispersedDirectoryWhoseLastVersionMissedABrickIsHealed(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("coded"))
	files := writeThrough(p, a, "coded", 1)
	p.AwaitHealth("coded", api.HealthHealthy)
	a.Stop("coded")
	forgetHeal(volume, "seed-1", a, b)
	a.Start("coded")

	pool.Eventually(t, "c has the version", func(ctx context.Context) error {
		_, err := c.Try(ctx, "sh", "-c", `getfattr -e hex -n trusted.ec.version "$1"/seed-1 | grep -q 0x00000000000010000000000000001000`, "sh", c.BrickIn(volume).Path)
		return err
	})
	p.AwaitHealth("coded", api.HealthHealthy)
	loseAndReadBack(p, a, b, "coded", files)
}
