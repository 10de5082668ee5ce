package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

// halfRename is a volume of two subvolumes, with a directory in top that is to be renamed.
type halfRename struct {
	*pool.Pool
	t      *testing.T
	volume api.Volume
	// user stays in reach of all bricks, and renamer does not.
	user, renamer *pool.Mount
	// from and to both hash to the first subvolume, so the rename begins there.
	from, to string
	// ports are those of the second subvolume.
	ports []int
}

// contents reads each file by its name before it lists any.
const contents = `for i in $(seq 8); do cat file$i below/file$i; done; stat -c '%u:%g %a' . below
	getfattr --only-values -n user.tag .; echo; find . | sort`

func eachHalfRename(t *testing.T, scenario func(r halfRename, want string)) {
	for _, request := range []api.VolumeCreateRequest{
		{Name: "replicated", Size: 2 * pool.VolumeSize, Replica: 3, Distribute: 2},
		{Name: "dispersed", Size: 4 * pool.VolumeSize, Disperse: 3, Distribute: 2},
	} {
		t.Run(request.Name, func(t *testing.T) {
			p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true, Crashable: strings.Contains(t.Name(), "Killed")})
			a := p.Peers[0]
			p.SetMultiplex(false)
			r := halfRename{Pool: p, t: t, volume: a.CreateStarted(request), user: a.Mount(a, request.Name)}
			r.user.AwaitBricks(6)
			inDir(a.Node, r.user.Dir, "mkdir top; cd top; touch $(seq -f name%g 30)")
			first := strings.Fields(r.onBrick(r.volume.Subvols[0].Bricks[0], "ls top"))
			r.from, r.to = first[0], first[1]
			want := inDir(a.Node, r.user.Dir+"/top", `rm name*; mkdir -p `+r.from+`/below; cd `+r.from+`
				for i in $(seq 8); do echo $i >file$i; echo below $i >below/file$i; done
				chown 12:34 . below; chmod 751 . below; setfattr -n user.tag -v kept .; `+contents)

			statuses, err := a.API.VolumeBricks(t.Context(), request.Name)
			require.NoError(t, err)
			for _, s := range statuses {
				if slices.ContainsFunc(r.volume.Subvols[1].Bricks, func(b api.Brick) bool { return b.ID == s.Info.ID }) {
					r.ports = append(r.ports, s.Port)
				}
			}
			r.renamer = p.Client.Mount(a, request.Name, "entry-timeout=600", "attribute-timeout=600")
			r.renamer.AwaitBricks(6)
			scenario(r, want)
		})
	}
}

func (r halfRename) peerOf(b api.Brick) *pool.Peer {
	return r.Peers[slices.IndexFunc(r.Peers, func(p *pool.Peer) bool { return p.ID == b.PeerID })]
}

func (r halfRename) onBrick(b api.Brick, script string) string {
	return inDir(r.peerOf(b).Node, b.Path, script)
}

// tops lists what each brick has in top.
func (r halfRename) tops() (names []string) {
	for _, b := range pool.Bricks(r.volume) {
		names = append(names, r.onBrick(b, "echo $(ls top)"))
	}
	return names
}

// begin leaves a rename waiting for the second subvolume, until release is called.
func (r halfRename) begin() (mv host.Process, release func()) {
	r.Client.Run("stat", r.renamer.Dir, r.renamer.Dir+"/top", r.renamer.Dir+"/top/"+r.from)
	var rules string
	for i, b := range r.volume.Subvols[1].Bricks {
		rules += fmt.Sprintf("; add rule inet cut output ip daddr %s tcp dport %d drop", r.peerOf(b).Host.Address(), r.ports[i])
	}
	r.Client.Run("nft", "add table inet cut; add chain inet cut output { type filter hook output priority 0; }"+rules)
	mv = r.Client.Background("mv", "-T", r.renamer.Dir+"/top/"+r.from, r.renamer.Dir+"/top/"+r.to)
	pool.Eventually(r.t, "the first subvolume has the new name", func(context.Context) error {
		if got := r.tops(); !slices.Equal(got, []string{r.to, r.to, r.to, r.from, r.from, r.from}) {
			return fmt.Errorf("the bricks have %q", got)
		}
		return nil
	})
	return mv, func() { r.Client.Run("nft", "delete table inet cut") }
}

// cut has the client die in the middle of the rename.
func (r halfRename) cut() {
	r.begin()
	r.Client.Kill(r.Client.Processes("glusterfs")[0].PID)
	r.renamer.Unmount()
}

// cutUnseen is cut while no daemon runs.
func (r halfRename) cutUnseen() {
	for _, peer := range r.Peers {
		peer.KillDaemon()
	}
	r.cut()
}

// lookUp has GlusterFS make the names where they are missing.
func (r halfRename) lookUp(names ...string) {
	for _, name := range names {
		pool.Eventually(r.t, "every brick has "+name, func(ctx context.Context) error {
			_, _ = r.Peers[0].Try(ctx, "stat", r.user.Dir+"/top/"+name, r.user.Dir+"/top/"+name+"/below")
			if got := r.tops(); slices.ContainsFunc(got, func(top string) bool { return !slices.Contains(strings.Fields(top), name) }) {
				return fmt.Errorf("the bricks have %q", got)
			}
			return nil
		})
	}
}

func (r halfRename) oneName(context.Context) error {
	if got := r.tops(); len(slices.Compact(slices.Clone(got))) > 1 || (got[0] != r.from && got[0] != r.to) {
		return fmt.Errorf("the bricks have %q", got)
	}
	return nil
}

// requireWhole holds a new mount and the bricks' handles against what was written.
func (r halfRename) requireWhole(want, first string) {
	pool.Eventually(r.t, "every brick has the directory under one name", r.oneName)
	r.AwaitHealth(r.volume.Name, api.HealthHealthy)
	name, b := r.tops()[0], r.Peers[1]
	m := b.Mount(b, r.volume.Name)
	defer m.Unmount()
	m.AwaitBricks(6)
	require.Equal(r.t, want, inDir(b.Node, m.Dir+"/top/"+name, first+contents))
	require.Equal(r.t, name, inDir(b.Node, m.Dir, "ls top"))
	require.NoError(r.t, r.oneName(r.t.Context()))
	for _, subvol := range r.volume.Subvols {
		const held = `find top -type d -printf '%p %U:%G %m\n' -o -size +0 -print | sort`
		for _, brick := range subvol.Bricks {
			require.Equal(r.t, r.onBrick(subvol.Bricks[0], held), r.onBrick(brick, held))
			require.Equal(r.t, "12:34 751", r.onBrick(brick, "stat -c '%u:%g %a' top/"+name))
		}
	}
}

func TestADirectoryWhoseRenameIsCutShortEndsWithOneName(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		r.cut()
		r.requireWhole(want, "")
	})
}

func TestARenameThatWasCutShortWhileNoDaemonRanIsFound(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		r.cutUnseen()
		pool.StartDaemons(r.Peers...)
		r.requireWhole(want, "")
	})
}

// The handles then agree, and only the second subvolume has the old name.
func TestFilesThatALookupOfTheNewNameHidComeBack(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		r.cutUnseen()
		r.lookUp(r.to)
		pool.StartDaemons(r.Peers...)
		r.requireWhole(want, "")
	})
}

func TestADirectoryThatLookupsMadeTwiceKeepsWhatWasWrittenToEitherCopy(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		a := r.Peers[0]
		r.cutUnseen()
		r.lookUp(r.to)
		inDir(a.Node, r.user.Dir+"/top/"+r.to, "for i in $(seq 8); do echo $i >later$i; echo $i >below/later$i; done")
		// The mount finds the old name only if it looks on every subvolume.
		for _, b := range r.volume.Subvols[0].Bricks {
			r.onBrick(b, `layout=$(getfattr -e hex -n trusted.glusterfs.dht top | sed -n 's/.*=0x........//p')
				setfattr -n trusted.glusterfs.dht -v 0x00000001$layout top`)
		}
		r.lookUp(r.from)
		writer := r.user.StartWriter(1)
		pool.StartDaemons(r.Peers...)

		r.requireWhole(want, `for i in $(seq 8); do test $(cat later$i) = $i; test $(cat below/later$i) = $i; done; rm later* below/later*; `)
		r.user.RequireFiles(writer.Stop())
	})
}

func TestARenameThatIsUnderWayIsLeftToItsClient(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		mv, release := r.begin()
		r.AwaitHealth(r.volume.Name, api.HealthHealing)
		release()

		result, err := mv.Wait(r.t.Context())
		require.NoError(r.t, err)
		require.Zero(r.t, result.ExitCode, result.Stderr)
		r.requireWhole(want, "")
		require.Equal(r.t, r.to, r.tops()[0])
		for _, peer := range r.Peers {
			require.NotContains(r.t, peer.Console(), "one name again")
		}
	})
}

func TestADaemonThatIsKilledAsItBringsFilesBackLosesNone(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		a, victim, c := r.Peers[0], r.Peers[1], r.Peers[2]
		r.cutUnseen()
		r.lookUp(r.to)
		// The mend waits for the last daemon.
		pool.StartDaemons(a, victim)
		a.AwaitStatusThat("it has quorum", func(s api.ClusterStatus) bool { return !s.Stale })
		victim.WriteFile(crash.PlanFile, "2\n")
		c.StartDaemon()
		pool.Eventually(r.t, "the daemon dies", func(context.Context) error {
			if _, running := victim.Host.DaemonPID(); running {
				return errors.New("it still runs")
			}
			return nil
		})
		require.Contains(r.t, victim.Run("tail", "-n1", crash.PlanFile), "brought back a hidden name")
		victim.Run("rm", crash.PlanFile)
		// These start heals, while the bricks differ.
		inDir(a.Node, r.user.Dir+"/top", "cat */file* */below/file* || true")
		victim.StartDaemon()

		r.requireWhole(want, "")
	})
}

// A brick that was filled while the files were hidden did not get them.
func TestABrickThatLacksHiddenFilesGetsThem(t *testing.T) {
	eachHalfRename(t, func(r halfRename, want string) {
		r.cutUnseen()
		r.lookUp(r.to)
		r.onBrick(r.volume.Subvols[1].Bricks[2], `rm -r top/`+r.from+`/*; find .glusterfs/??/ -type f -links 1 -delete`)
		pool.StartDaemons(r.Peers...)
		r.requireWhole(want, "")
	})
}
