package e2e

import (
	"fmt"
	"path"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// refusedWrite is how a write to a full dispersed volume fails. A client says the second
// when no k bricks give it the same answer.
const refusedWrite = "No space left on device|Input/output error"

// unevenVolume is a dispersed volume whose bricks run out of room one after the other.
type unevenVolume struct {
	*pool.Pool
	t       *testing.T
	bricks  []api.Brick
	dir     string
	sharded bool
}

// newUnevenVolume also gives the client /tmp/source, which is more than the volume holds.
// The volume is sharded unless shardSize is empty.
func newUnevenVolume(t *testing.T, shardSize string) unevenVolume {
	t.Helper()
	p, a, _, _ := threePeers(t)
	volume := a.Create(api.VolumeCreateRequest{Name: "data", Size: 64 * pool.MiB, Disperse: 3})
	if shardSize != "" {
		a.CLI("volume", "set", "data", "group", "virt")
		a.CLI("volume", "set", "--advanced", "data", "features.shard-block-size", shardSize)
	}
	a.Start("data")
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	v := unevenVolume{Pool: p, t: t, bricks: pool.Bricks(volume), dir: m.Dir, sharded: shardSize != ""}
	for i, b := range v.bricks {
		ownerOf(p, b).Run("fallocate", "-l", strconv.Itoa(9-3*i)+"M", path.Dir(b.Path)+"/filler")
	}
	v.run("head -c 80M /dev/urandom >/tmp/source")
	return v
}

func (v unevenVolume) run(script string) string { return inDir(v.Client, v.dir, script) }

func (v unevenVolume) await(script string) {
	v.t.Helper()
	awaitSuccess(v.t, v.Client, "sh", "-ec", `cd "$1"; `+script, "sh", v.dir)
}

// fill runs a writer that must be refused.
func (v unevenVolume) fill(script string) {
	v.t.Helper()
	_, err := v.Client.Try(v.t.Context(), "sh", "-ec", `cd "$1"; `+script, "sh", v.dir)
	require.Regexp(v.t, refusedWrite, err)
}

// requireIntact waits for check to pass on the full volume. Then it gives the bricks room,
// and requires that it passes with each brick left out in turn.
func (v unevenVolume) requireIntact(check string) {
	v.t.Helper()
	v.await("for f in *; do dd if=$f iflag=nocache count=0 status=none; done; " + check)
	for _, b := range v.bricks {
		ownerOf(v.Pool, b).Run("rm", path.Dir(b.Path)+"/filler")
	}
	v.AwaitHealth("data", api.HealthHealthy)
	for away := range v.bricks {
		mask := fmt.Sprintf("xlator-option=*.ec-read-mask=%d:%d", (away+1)%3, (away+2)%3)
		m := v.Client.Mount(v.Peers[0], "data", mask)
		m.AwaitBricks(3)
		inDir(v.Client, m.Dir, check)
		m.Unmount()
	}
}

// writtenOrZero is a check that all of a file can be read, and each byte is the source's or zero.
func writtenOrZero(file string) string {
	return `cat ` + file + ` >/tmp/read; ! cmp -l /tmp/read /tmp/source | awk '$2 != 0' | grep -m3 . >&2`
}

func plainAndSharded(t *testing.T, shardSize string, scenario func(v unevenVolume)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { scenario(newUnevenVolume(t, "")) })
	t.Run("sharded", func(t *testing.T) { scenario(newUnevenVolume(t, shardSize)) })
}

func TestAnOpenFileThatFillsUnevenDispersedBricksKeepsWhatWasSynced(t *testing.T) {
	plainAndSharded(t, "16MB", func(v unevenVolume) {
		const synced = "20000300"
		v.run("dd if=/tmp/source of=file bs=1M count=" + synced + " iflag=count_bytes conv=fsync")
		v.Client.Background("sh", "-c", `exec 3<>"$1"/file; touch /tmp/opened; exec tail -f /dev/null`, "sh", v.dir)
		v.await("test -e /tmp/opened")
		v.fill("dd if=/tmp/source of=file bs=1M skip=" + synced + " seek=" + synced + " iflag=skip_bytes oflag=seek_bytes conv=notrunc,fsync")
		// The volume holds over 39 MB, and only the last writes may be missing.
		v.requireIntact(`cmp -n 30000000 file /tmp/source >&2; ` + writtenOrZero("file"))
	})
}

func TestALogThatFillsUnevenDispersedBricksKeepsEverySyncedRecord(t *testing.T) {
	plainAndSharded(t, "16MB", func(v unevenVolume) {
		// No record ends with a stripe, so each rewrites the synced end of the one before.
		v.fill(`i=0; while :; do dd if=/tmp/source of=log bs=50021 count=1 skip=$i seek=$i conv=notrunc,fsync status=none; ` +
			`i=$((i+1)); echo $((i*50021)) >/tmp/synced; done`)
		rest := `cmp -n $(stat -c %s log) log /tmp/source >&2`
		if v.sharded {
			// Its size is kept apart from its shards, and may cover a part of the record that failed.
			rest = writtenOrZero("log")
		}
		v.requireIntact(`cmp -n $(cat /tmp/synced) log /tmp/source >&2; ` + rest)
	})
}

func TestASparseFileThatFillsUnevenDispersedBricksHoldsOnlyWhatWasWritten(t *testing.T) {
	plainAndSharded(t, "16MB", func(v unevenVolume) {
		v.run(`truncate -s 46M image; dd if=/tmp/source of=image bs=1M count=1 skip=45 seek=45 conv=notrunc,fsync; ` +
			`dd if=/tmp/source of=image bs=1M count=1 skip=31 seek=31 conv=notrunc,fsync`)
		v.fill(`i=0; while :; do dd if=/tmp/source of=image bs=100k count=1 skip=$i seek=$i conv=notrunc,fsync status=none; ` +
			`i=$((i+1)); echo $((i*102400)) >/tmp/synced; done`)
		// Each byte is either the source's or zero.
		const check = `cmp -n $(cat /tmp/synced) image /tmp/source >&2; cmp -i 45M -n 1M image /tmp/source >&2; cat image >/dev/null; ` +
			`! cmp -l -i $(cat /tmp/synced) -n 1M image /tmp/source | awk '$2 != 0' | grep -m3 . >&2`
		v.requireIntact(check)
	})
}

func TestAHealThatRunsOutOfRoomInItsLastWriteLeavesNoWrongFragment(t *testing.T) {
	v := newUnevenVolume(t, "")
	// A heal writes 2 MiB to a fragment at a time, so one write heals each of these.
	const each = "for f in 1 2 3 4 5 6; do "
	v.run(each + "truncate -s 4M $f; sync $f; done")
	first, brick := ownerOf(v.Pool, v.bricks[0]).Node, v.bricks[0].Path
	inDir(first, brick, "cat /dev/zero >>../filler || sync -f .")
	v.run(each + "dd if=/tmp/source of=$f bs=1M count=4 conv=notrunc,fsync; done")
	// Heals can have what the brick frees of its ballast, which is too little for any.
	awaitSuccess(t, first, "sh", "-ec", `test $(stat -c %s "$1"/.glusterfs/bricklayer-ballast/bytes) -lt 1000000`, "sh", brick)
	v.Peers[0].CLI("volume", "heal", "index", "data")
	// A heal that is held off keeps no file from being removed.
	v.await("rm 6")
	v.requireIntact("for f in 1 2 3 4 5; do cmp -n 4M $f /tmp/source >&2; done")
}

func TestShortLogsThatOutgrowOneDispersedBrickKeepEverySyncedRecord(t *testing.T) {
	v := newUnevenVolume(t, "16MB")
	first, brick := ownerOf(v.Pool, v.bricks[0]).Node, v.bricks[0].Path
	// A heal of such a log is one write, which the brick takes in part. The next record
	// would then be joined to the zeros that it reads there.
	for i := range 12 {
		inDir(first, brick, "cat /dev/zero >>../filler || truncate -s -400K ../filler; sync -f .")
		v.run(fmt.Sprintf(`for i in $(seq 0 39); do dd if=/tmp/source of=log%d bs=50021 count=1 skip=$i seek=$i conv=notrunc,fsync status=none; done`, i))
	}
	const check = `for f in log*; do cmp -n $((40*50021)) $f /tmp/source >&2; done`
	v.run(`for f in log*; do dd if=$f iflag=nocache count=0 status=none; done; ` + check)
	v.requireIntact(check)
}
