package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// withShortWrites has about one in twenty of write-behind's writes cut to half its length.
// Here error-gen counts the calls until the first in millionths, so 0.001% stands for ten.
func withShortWrites(t *testing.T, volfile string) string {
	t.Helper()
	writeBehind := regexp.MustCompile(`(?s)(volume data-write-behind\n.*?subvolumes )(\S+)`)
	require.Regexp(t, writeBehind, volfile)
	return writeBehind.ReplaceAllString(volfile, `volume short-writes
    type debug/error-gen
    option enable write
    option error-no GF_ERROR_SHORT_WRITE
    option failure 0.001
    option random-failure on
    subvolumes $2
end-volume

${1}short-writes`)
}

// A brick cuts writes short as it fills, but too seldom for a test to rely on.
func TestSmallWritesArriveWholeThoughSomeAreCutShort(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: 200 * pool.MiB, Disperse: 3})
	m := p.Client.Mount(a, "data")
	volfile := withShortWrites(t, inDir(p.Client, m.Dir, "cat .meta/graphs/active/volfile"))
	p.Client.Run("sh", "-ec", `echo "$1" >/tmp/short.vol; mkdir /mnt/short; glusterfs -f /tmp/short.vol /mnt/short`, "sh", volfile)
	p.Client.Run("dd", "if=/dev/urandom", "of=/tmp/data", "bs=1M", "count=6")
	inDir(p.Client, "/mnt/short", `for i in $(seq 2 25); do dd if=/tmp/data of=$i bs=${i}k conv=fsync; done`)
	inDir(p.Client, m.Dir, `for i in $(seq 2 25); do cmp /tmp/data $i; done`)
	p.Client.Run("umount", "/mnt/short")
}

// The manual offers this for a volume that never fills.
func TestALiveMountCanBeMadeToJoinSmallWrites(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	awaitOutput(t, p.Client, "aggregate_size = 0\n", printPrivate, m.Dir, "data-write-behind")
	a.CLI("volume", "set", "data", "--advanced", "performance.aggregate-size", "128KB")
	awaitOutput(t, p.Client, "aggregate_size = 131072\n", printPrivate, m.Dir, "data-write-behind")
}
