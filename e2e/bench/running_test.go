package bench

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// memory weighs all the processes of a pool with many started volumes. Pools
// run one after another, or they would share the pages of GlusterFS's libraries.
func memory(r *run) {
	n, d := count(100, 3), disks{size: xfsSize, sparse: true}
	work := fmt.Sprintf("Memory for %d started volumes", n)
	measure := func(newContender func(*run) contender) (weight Figure) {
		r.apart(func(r *run) {
			c := newContender(r)
			var series Series
			for i := range n {
				series = append(series, r.timed(func() error { return c.createStarted(volumeName(i)) }))
			}
			// A self-heal daemon tries a brick every 3 s.
			r.pause(4 * time.Second)
			r.report.Series(fmt.Sprintf("Create and start, on the way to %d volumes", n), c.site().name, series)
			weight = r.report.Single(work, c.site().name, Megabytes(c.site().weigh()))
		})
		return weight
	}
	ours := measure(func(r *run) contender { return r.newBricklayer(d, n) })
	r.report.Within(work, ours.Quantity, measure(func(r *run) contender { return r.newGlusterd(d) }), 0.5)
	measure(func(r *run) contender { return r.newBricklayer(d, n).flipped() })
	measure(func(r *run) contender { return r.newGlusterd(d).multiplexed() })
}

// weigh adds up the proportional set sizes of the daemons, bricks and self-heal daemons.
func (s *site) weigh() (bytes uint64) {
	for _, h := range s.servers {
		rollups, err := s.shell(h, `for pid in $(pgrep ^gluster); do cat "/proc/$pid/smaps_rollup"; done`)
		require.NoError(s.run, err)
		require.NotZero(s.run, sumOf("Pss", rollups), "no process was found on %s", h.Name())
		bytes += sumOf("Pss", rollups)
	}
	return bytes
}

// throughMounts times file work on one volume of each manager. Each piece has
// a new mount, so that it finds nothing in the client's caches.
func throughMounts(r *run) {
	const volume = "data"
	mebibytes, files, d := count(256, 16), count(300, 50), disks{size: pool.GiB}
	pieces := []struct{ work, script string }{
		{fmt.Sprintf("Write and flush %d MiB", mebibytes), `dd if=/dev/zero of=large bs=1M count="$2" conv=fsync`},
		{fmt.Sprintf("Read %d MiB", mebibytes), `dd if=large of=/dev/null bs=1M`},
		{fmt.Sprintf("Write and flush %d MiB, 4 KiB at a time", mebibytes/16), `dd if=/dev/zero of=stream bs=4k count=$(($2 / 16 * 256)) conv=fsync`},
		{fmt.Sprintf("Write %d files of 4 KiB", files), `mkdir small; head -c $(($3 * 4096)) /dev/zero | split -a 4 -b 4096 - small/`},
		{fmt.Sprintf("List and read %d files of 4 KiB", files), `test "$(cat small/* | wc -c)" = $(($3 * 4096))`},
		{fmt.Sprintf("Remove %d files", files+2), `rm -r small large stream`},
	}
	contenders := []contender{r.newGlusterd(d), r.newBricklayer(d, 1)}
	for _, c := range contenders {
		require.NoError(r, c.createStarted(volume))
	}
	series := make([][]Series, len(pieces))
	for p := range pieces {
		series[p] = make([]Series, len(contenders))
	}
	// Reading small files takes twice as long in one round as in another, on the same volume.
	r.inTurns(count(31, 2), len(contenders), func(_, i int) {
		s := contenders[i].site()
		for p, piece := range pieces {
			require.NoError(r, s.mount(contenders[i].source(volume)))
			series[p][i] = append(series[p][i], r.timed(func() error {
				return s.onClient(`cd "$1"; `+piece.script, mountDir, fmt.Sprint(mebibytes), fmt.Sprint(files))
			}))
			require.NoError(r, s.unmount())
		}
	})
	for p, piece := range pieces {
		m := r.medians(piece.work, contenders, series[p])
		r.report.Faster(piece.work, m[1].Quantity, m[0], 1)
	}
}
