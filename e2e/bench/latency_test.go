package bench

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// medians lists each contender's series, and returns their medians.
func (r *run) medians(work string, contenders []contender, series []Series) []Figure {
	var figures []Figure
	for i, c := range contenders {
		figures = append(figures, r.report.Series(work, c.site().name, series[i][1:]))
	}
	return figures
}

// firstWrite times the way from nothing to a write that is on disk. Each pool
// keeps the volume that warmed it up, and no other.
func firstWrite(r *run) {
	d := disks{size: xfsSize}
	contenders := []contender{
		r.newGlusterd(d), r.newGlusterd(d).multiplexed(),
		r.newFloor(d, false), r.newFloor(d, true),
		r.newBricklayer(d, 3), r.newBricklayer(d, 3).flipped(),
	}
	n := len(contenders)
	started, mounted, written := make([]Series, n), make([]Series, n), make([]Series, n)
	r.inTurns(count(15, 3), n, func(round, i int) {
		c, volume := contenders[i], volumeName(round)
		s := c.site()
		toStart := r.timed(func() error { return c.createStarted(volume) })
		toWrite := r.timed(func() error {
			if err := s.mount(c.source(volume)); err != nil {
				return err
			}
			_, err := s.command(s.client, host.Command{Args: []string{"dd", "if=/dev/zero", "of=" + mountDir + "/first", "bs=4k", "count=1", "conv=fsync"}})
			return err
		})
		started[i], mounted[i], written[i] = append(started[i], toStart), append(mounted[i], toWrite), append(written[i], toStart+toWrite)
		require.NoError(r, s.unmount())
		if round > 0 {
			require.NoError(r, c.retire(volume))
		}
	})

	const whole, part = "Create, start, mount and first write", "Create and start"
	m := r.medians(whole, contenders, written)
	r.report.Faster(whole, m[4].Quantity, m[0], 4)
	r.report.Faster(whole, m[4].Quantity, m[1], 4)
	r.report.Within(whole, m[4].Quantity, Least(m[2:4]...), 1.2)
	m = r.medians(part, contenders, started)
	r.report.Faster(part, m[4].Quantity, m[0], 6)
	r.report.Faster(part, m[4].Quantity, m[1], 6)
	r.medians("Mount and first write", contenders, mounted)
}

// peerOff compares a whole pool with one that knows a peer to be off.
func peerOff(r *run) {
	rounds, d := count(21, 3), disks{size: xfsSize, sparse: true}
	// What the absent peer has yet to remove stays in its device's books.
	whole, short := r.newBricklayer(d, rounds+1), r.newBricklayer(d, rounds+1)
	whole.hosts.name, short.hosts.name = "all peers up", "one peer off"
	short.loseLastPeer()
	contenders, series := []contender{whole, short}, make([]Series, 2)
	r.inTurns(rounds, len(contenders), func(round, i int) {
		series[i] = append(series[i], r.timed(func() error { return contenders[i].createStarted(volumeName(round)) }))
		if round > 0 {
			require.NoError(r, contenders[i].retire(volumeName(round)))
		}
	})
	m := r.medians("Create and start, sparse images", contenders, series)
	r.report.Within("Create and start with one peer off", m[1].Quantity, m[0], 1)

	g := r.newGlusterd(d)
	require.NoError(r, g.makeDisks("v"))
	require.NoError(r, g.daemons[replicas-1].Signal(syscall.SIGKILL))
	g.awaitPeers(0, replicas-2)
	said, err := g.hosts.shell(g.hosts.servers[0], `gluster --mode=script $1 2>&1 || true`, createCommand("v"))
	require.NoError(r, err)
	r.report.Notef("With one peer off, glusterd answers a create with `%s`.", strings.TrimSpace(said))
}

// burst times many creates that are asked for at one moment. Each way of
// working them off gets a new pool.
func burst(r *run) {
	n, d := count(64, 6), disks{size: xfsSize, sparse: true}
	work := fmt.Sprintf("%d creates at once", n)
	var ours Figure
	var failed atomic.Int64
	r.apart(func(r *run) {
		b := r.newBricklayer(d, n)
		r.settle()
		began := time.Now()
		var creates sync.WaitGroup
		for i := range n {
			creates.Go(func() {
				if err := b.cliCreate(i%replicas, volumeName(i)); err != nil {
					r.Log(err)
					failed.Add(1)
				}
			})
		}
		creates.Wait()
		ours = r.report.Single(work, b.hosts.name, Time(time.Since(began)))
		volumes, err := b.pool.Peers[0].API.Volumes(r.ctx, client.Filter{})
		require.NoError(r, err)
		require.Len(r, volumes, n-int(failed.Load()))
		for _, v := range volumes {
			require.NoError(r, b.whole(v))
		}
	})

	var theirs []Figure
	for _, way := range []struct{ clients, peers int }{{n, replicas}, {min(8, n/2), 1}} {
		r.apart(func(r *run) {
			g := r.newGlusterd(d)
			r.settle()
			began := time.Now()
			retries, err := g.createAll(n, way.clients, way.peers)
			took := time.Since(began)
			require.NoError(r, r.ctx.Err())
			name := fmt.Sprintf("glusterd, %d at a time through %d of its peers, %d retries", way.clients, way.peers, retries)
			if err != nil {
				r.report.Notef("%s: %s, gave up after %s: `%v`", work, name, Time(took), err)
				return
			}
			theirs = append(theirs, r.report.Single(work, name, Time(took)))
		})
	}
	require.NotEmpty(r, theirs, "glusterd finished in none of the ways")
	r.report.None(work+": failures", failed.Load())
	r.report.Faster(work, ours.Quantity, Least(theirs...), 5)
}

// createAll creates n volumes with so many clients at a time. Disks are made
// ahead of the clients, so that glusterd need never wait for one.
func (g *glusterd) createAll(n, clients, peers int) (int64, error) {
	const diskMakers, maxRetries = 8, 20
	making, ordering := make(chan struct{}, diskMakers), make(chan struct{}, clients)
	var retries atomic.Int64
	var creates errgroup.Group
	for i := range n {
		creates.Go(func() error {
			making <- struct{}{}
			err := g.makeDisks(volumeName(i))
			<-making
			if err != nil {
				return err
			}
			ordering <- struct{}{}
			defer func() { <-ordering }()
			err = g.order(i%peers, createCommand(volumeName(i)))
			for try := 0; err != nil && try < maxRetries; try++ {
				retries.Add(1)
				// A create that failed may have marked its directories.
				err = g.order(i%peers, createCommand(volumeName(i))+" force")
			}
			return err
		})
	}
	err := creates.Wait()
	return retries.Load(), err
}
