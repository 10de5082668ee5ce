package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// peerReturns times a peer from power-on until it serves the bricks that it missed.
func peerReturns(r *run) {
	n := count(100, 3)
	b := r.newBricklayer(disks{size: xfsSize, sparse: true}, n)
	c := b.loseLastPeer()
	var making time.Duration
	for i := range n {
		making += r.timed(func() error { return b.createThenStart(volumeName(i)) })
	}
	r.settle()
	began := time.Now()
	c.PowerOn()
	b.awaitBricks(c, 0, n, online)
	r.report.Within(fmt.Sprintf("A peer returns to %d deferred bricks", n), Time(time.Since(began)),
		Figure{"creating and starting them", Time(making)}, 1)
}

func online(b api.BrickStatus) bool      { return b.Online }
func mounted(b api.BrickStatus) bool     { return b.Size.Capacity > 0 }
func provisioned(b api.BrickStatus) bool { return b.Info.Provisioned }

// awaitBricks waits until a peer's bricks of a range of volumes are ready, and
// returns how long the peer took over each of its answers meanwhile.
func (b *bricklayer) awaitBricks(peer *pool.Peer, from, to int, ready func(api.BrickStatus) bool) (answers Series) {
	const glance, limit = 20 * time.Millisecond, 10 * time.Minute
	r := b.hosts.run
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	for i := from; i < to; {
		asked := time.Now()
		bricks, err := peer.API.VolumeBricks(ctx, volumeName(i))
		answers = append(answers, time.Since(asked))
		if slices.ContainsFunc(bricks, func(s api.BrickStatus) bool { return s.Info.PeerID == peer.ID && ready(s) }) {
			i++
			continue
		}
		require.NoError(r, ctx.Err(), "waiting for the brick of %s; last seen: %+v, %v", volumeName(i), bricks, err)
		r.pause(glance)
	}
	return answers
}

// thousand grows one pool to many volumes, the last of them with a peer off,
// and then leaves it idle. Its bricks are the smallest there are: the logs of
// 3,000 larger ones would take 190 GiB, and theirs take 11 GiB.
func thousand(r *run) {
	const few, size = 10, 20 * pool.MiB
	n := count(1000, 3*few)
	started, missed, probes := max(n*3/10, few), n*3/10, count(41, 5)
	b := r.newBricklayer(disks{size: size, sparse: true}, n+probes)
	grow := func(from, to int) (creates Series) {
		for i := from; i < to; i++ {
			creates = append(creates, r.timed(func() error { return b.create(volumeName(i)) }))
			if i < started {
				require.NoError(r, b.start(volumeName(i)))
			}
		}
		return creates
	}
	probe := func(volumes int) Figure {
		var creates Series
		r.inTurns(probes, 1, func(int, int) {
			creates = append(creates, r.timed(func() error { return b.create("probe") }))
			require.NoError(r, b.delete("probe"))
		})
		return r.report.Series("Create", fmt.Sprintf("at %d volumes", volumes), creates[1:])
	}
	stage := func(from, to int, how string) {
		r.report.Series("Create, back to back", fmt.Sprintf("volumes %d to %d, %s", from+1, to, how), grow(from, to))
	}

	grow(0, few)
	atFew := probe(few)
	if started > few {
		stage(few, started, "each then started")
	}
	stage(started, n-missed, "all peers up")
	c := b.loseLastPeer()
	stage(n-missed, n, "one peer off")

	began := time.Now()
	c.PowerOn()
	work := fmt.Sprintf("A peer returns to %d volumes", n)
	answers := b.awaitBricks(c, 0, started, online)
	r.report.Single(work, fmt.Sprintf("until its %d started bricks serve", started), Time(time.Since(began)))
	answers = append(answers, b.awaitBricks(c, n-missed, n, provisioned)...)
	r.report.Single(work, fmt.Sprintf("until its %d deferred bricks are made too", missed), Time(time.Since(began)))
	r.report.Series(work, "its answers meanwhile", answers)
	b.awaitBricks(c, started, n-missed, mounted)

	r.report.Within(fmt.Sprintf("Create at %d volumes, %d of them started", n, started), probe(n).Quantity, atFew, 1.25)
	b.idle(fmt.Sprintf("Idle at %d volumes", n))
}

// idle watches the daemons for long enough to include a pass over every brick,
// and judges the worst of them.
func (b *bricklayer) idle(work string) {
	r := b.hosts.run
	// A backup is the one answer that tells the store's revision.
	revision := func() int64 {
		backup, err := b.pool.Peers[0].API.CreateBackup(r.ctx)
		require.NoError(r, err)
		return backup.Revision
	}
	first, began := revision(), time.Now()
	var before []time.Duration
	for _, peer := range b.pool.Peers {
		before = append(before, r.processorTime(peer))
	}
	r.pause(time.Duration(count(120, 5)) * time.Second)
	var busiest float64
	var largest uint64
	for i, peer := range b.pool.Peers {
		busiest = max(busiest, 100*float64(r.processorTime(peer)-before[i])/float64(time.Since(began)))
		largest = max(largest, sumOf("VmRSS", daemonFile(peer, "status")))
	}
	require.NotZero(r, largest)
	r.report.Under(work+": a daemon's memory", Megabytes(largest), 200)
	r.report.Under(work+": a daemon's processor time", Quantity{busiest, "% of a core"}, 2)
	r.report.None(work+": store writes", revision()-first)
}

func daemonFile(peer *pool.Peer, name string) string {
	pid, _ := peer.Host.DaemonPID()
	return peer.Run("cat", fmt.Sprintf("/proc/%d/%s", pid, name))
}

func (r *run) processorTime(peer *pool.Peer) (used time.Duration) {
	const userField, systemField = 13, 14
	fields := strings.Fields(daemonFile(peer, "stat"))
	for _, field := range []int{userField, systemField} {
		ticks, err := strconv.Atoi(fields[field])
		require.NoError(r, err)
		used += time.Duration(ticks) * tick
	}
	return used
}
