package e2e

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// lockScript takes an fcntl lock on one file and a flock on another, and prints which it
// got. Given a file to make, it keeps them until SIGTERM, and prints which it can write then.
const lockScript = `
	use Fcntl qw(:DEFAULT :flock);
	my ($dir, $ready) = @ARGV;
	sysopen(A, "$dir/by-fcntl", O_RDWR | O_CREAT | O_SYNC) && sysopen(B, "$dir/by-flock", O_RDWR | O_CREAT | O_SYNC) or die $!;
	my $whole = pack("s x62", F_WRLCK);
	print "fcntl " if fcntl(A, F_SETLK, $whole);
	print "flock " if flock(B, LOCK_EX | LOCK_NB);
	exit unless $ready;
	$SIG{TERM} = sub { print "wrote " if syswrite(A, "x"); print "wrote " if syswrite(B, "x"); exit };
	open(READY, ">", $ready);
	sleep while 1;
`

// bothLocks, bothWrites are what lockScript prints.
const bothLocks, bothWrites = "fcntl flock ", "wrote wrote "

type lockHolder struct {
	host.Process
	t *testing.T
}

func holdLocks(t *testing.T, n *pool.Node, m *pool.Mount) lockHolder {
	t.Helper()
	ready := n.Run("mktemp", "-u")
	holder := lockHolder{Process: n.Background("perl", "-e", lockScript, m.Dir, ready), t: t}
	awaitOutput(t, n, "held", `test -e "$1" && echo held`, ready)
	return holder
}

// writeAndEnd returns what the holder printed of its last writes.
func (h lockHolder) writeAndEnd() string {
	h.t.Helper()
	require.NoError(h.t, h.Signal(syscall.SIGTERM))
	result, err := h.Wait(h.t.Context())
	require.NoError(h.t, err)
	writes, held := strings.CutPrefix(result.Stdout, bothLocks)
	require.True(h.t, held, "%+v", result)
	return writes
}

func tryLocks(n *pool.Node, m *pool.Mount) string { return n.Run("perl", "-e", lockScript, m.Dir) }

func TestARolloutWithBricksWaitsForLocksAndNamesTheirHolder(t *testing.T) {
	p, a, b, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	own, rival := p.Client.Mount(a, "data"), p.Client.Mount(b, "data")
	own.AwaitBricks(3)
	holder := holdLocks(t, p.Client, own)
	who := fmt.Sprintf(`process %d on %s would lose its lock on "/by-f`, holder.PID(), p.Client.Name())

	a.CLI("cluster", "rollout", "--bricks", "--allow-downtime")
	pool.Eventually(t, "the rollout names the holder, or ends", func(ctx context.Context) error {
		r, err := a.API.Rollout(ctx)
		if err == nil && r.State != api.RolloutDone && (r.State != api.RolloutBlocked || !strings.Contains(r.Message, who)) {
			return fmt.Errorf("it is %+v", r)
		}
		return err
	})
	rival.AwaitBricks(3)
	require.Empty(t, tryLocks(p.Client, rival), "another client got the locks")
	pool.Eventually(t, "ok-to-stop names the holder for the two peers that have the locks", func(ctx context.Context) error {
		needed := 0
		for _, peer := range p.Peers {
			if answer, _ := a.API.OKToStop(ctx, peer.ID); strings.Contains(strings.Join(answer.Reasons, "\n"), who) {
				needed++
			}
		}
		if needed != 2 {
			return fmt.Errorf("it does for %d", needed)
		}
		return nil
	})

	require.Equal(t, bothWrites, holder.writeAndEnd())
	pool.Eventually(t, "the rollout ends", func(ctx context.Context) error {
		r, err := a.API.Rollout(ctx)
		if err == nil && r.State != api.RolloutDone {
			return fmt.Errorf("it is %+v", r)
		}
		return err
	})
	p.AwaitHealth("data", api.HealthHealthy)
}

func TestLocksOutliveTheReplacementOfOneBrickAndHoldBackTheNext(t *testing.T) {
	p, a, b, _ := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	own, rival := p.Client.Mount(a, "data"), p.Client.Mount(b, "data")
	own.AwaitBricks(3)
	holder := holdLocks(t, p.Client, own)

	replaceBrick(t, a, a.BrickIn(volume))
	pool.Eventually(t, "the next replacement is refused for the locks' sake, or begins", func(ctx context.Context) error {
		// A mount changes graphs at its next call.
		require.Empty(t, tryLocks(p.Client, rival), "another client got the locks")
		p.Client.Run("ls", own.Dir)
		_, err := a.API.ReplaceBrick(ctx, "data", replacementOf(b.BrickIn(volume)))
		require.Error(t, err, "the locks are left on one brick")
		if !strings.Contains(err.Error(), fmt.Sprintf("process %d on", holder.PID())) {
			return err
		}
		return nil
	})
	require.Empty(t, tryLocks(p.Client, rival), "another client got the locks")
	require.Equal(t, bothWrites, holder.writeAndEnd())
	p.AwaitHealth("data", api.HealthHealthy)
}

func TestAHolderWhoseLocksWereLostInCrashesCannotWrite(t *testing.T) {
	p, a, b, _ := threePeers(t)
	holders, mounts := map[string]lockHolder{}, map[string]*pool.Mount{}
	for _, request := range []api.VolumeCreateRequest{pool.Replica3("copies"), disperse3("coded")} {
		name := a.CreateStarted(request).Name
		mounts[name] = p.Client.Mount(a, name)
		mounts[name].AwaitBricks(3)
		holders[name] = holdLocks(t, p.Client, mounts[name])
	}
	for _, peer := range p.Peers {
		crashed := peer.AwaitBrickOnline("copies").PID
		require.Equal(t, crashed, peer.AwaitBrickOnline("coded").PID, "the bricks share a process")
		peer.Kill(crashed)
		for name, m := range mounts {
			peer.AwaitBrick(name, "runs again", func(s api.BrickStatus) bool { return s.Online && s.PID != crashed })
			m.AwaitBricks(3)
		}
	}
	for name, holder := range holders {
		require.Equal(t, bothLocks, tryLocks(p.Client, p.Client.Mount(b, name)))
		require.Empty(t, holder.writeAndEnd(), name)
		p.AwaitHealth(name, api.HealthHealthy)
	}
}
