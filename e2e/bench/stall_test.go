package bench

import (
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// stallScript writes and syncs small files in a directory. It ends ten files after /run/off
// appears, and prints the nanoseconds that the slowest took. A write that fails ends it.
const stallScript = `mkdir "$1"; longest=0; left=10; n=0
	while [ $left -gt 0 ]; do
		if [ -e /run/off ]; then left=$((left - 1)); fi
		n=$((n + 1)); began=$(date +%s%N)
		dd if=/dev/zero of="$1/$n" bs=4k count=1 conv=fsync status=none
		took=$(($(date +%s%N) - began))
		if [ $took -gt $longest ]; then longest=$took; fi
		sleep 0.2
	done
	echo $longest`

// deadPeer times the stall of writers, and of a new mount, when peer c loses power.
func deadPeer(r *run) {
	const volume, pingTimeout, target = "data", 42 * time.Second, 10 * time.Second
	rounds, d := count(5, 1), disks{size: xfsSize, sparse: true}
	works := []string{
		"Stall beside a dead peer: a mount on another peer",
		"Stall beside a dead peer: a client's mount",
		"Stall beside a dead peer: a client's mount that it served",
		"New mount on a client beside a dead peer",
	}
	measure := func(newContender func(*run) contender) (name string, series [4]Series) {
		for round := range rounds {
			r.apart(func(r *run) {
				c := newContender(r)
				s := c.site()
				name = s.name
				require.NoError(r, c.createStarted(volume))
				var writers []host.Process
				for i, m := range []struct {
					on     host.Host
					server string
				}{{s.servers[0], "a"}, {s.client, "a"}, {s.client, "c"}} {
					dir := "/run/writer" + strconv.Itoa(i)
					_, err := s.shell(m.on, `mkdir "$1"; mount -t glusterfs "$2" "$1"`, dir, m.server+":/"+volume)
					require.NoError(r, err)
					writer, err := m.on.Start(host.Command{Args: []string{"sh", "-ec", stallScript, "sh", dir + "/" + strconv.Itoa(i)}})
					require.NoError(r, err)
					writers = append(writers, writer)
				}
				// The stall depends on where in the period of a mount's pings the peer dies.
				r.pause(pingTimeout * time.Duration(2*round+1) / time.Duration(2*rounds))
				off := time.Now()
				if ours, ok := c.(*bricklayer); ok {
					ours.loseLastPeer()
				} else {
					require.NoError(r, s.servers[replicas-1].PowerOff())
				}
				for _, h := range []host.Host{s.servers[0], s.client} {
					_, err := s.shell(h, "touch /run/off")
					require.NoError(r, err)
				}
				// Later the client's kernel would know the host to be gone, and fail a connection at once.
				r.pause(5*time.Second - time.Since(off))
				series[3] = append(series[3], r.timed(func() error {
					return s.onClient(`mount -t glusterfs "$2" "$1"; stat "$1"`, mountDir, c.source(volume))
				}))
				for i, writer := range writers {
					result, err := writer.Wait(r.ctx)
					require.NoError(r, err)
					longest, err := strconv.ParseInt(strings.TrimSpace(result.Stdout), 10, 64)
					require.NoError(r, err, "a write failed: %s", result.Stderr)
					series[i] = append(series[i], time.Duration(longest))
				}
				for _, h := range []host.Host{s.servers[0], s.client} {
					_, err := s.shell(h, "umount /run/writer*")
					require.NoError(r, err)
				}
				require.NoError(r, s.unmount())
			})
		}
		return name, series
	}
	stockName, stock := measure(func(r *run) contender { return r.newGlusterd(d) })
	ourName, ours := measure(func(r *run) contender { return r.newBricklayer(d, 1) })
	for i, work := range works {
		other, own := r.report.Series(work, stockName, stock[i]), r.report.Series(work, ourName, ours[i])
		r.report.Under(work, own.Quantity, Time(target).Value)
		r.report.Within(work, own.Quantity, other, 1)
	}
}
