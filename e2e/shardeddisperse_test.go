package e2e

import (
	"testing"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestTheFirstShardOfADispersedFileReadsWholeAfterAWriteToALaterOne(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.Create(api.VolumeCreateRequest{Name: "images", Size: 100 * pool.MiB, Disperse: 3})
	a.CLI("volume", "set", "images", "group", "virt")
	a.CLI("volume", "set", "--advanced", "images", "features.shard-block-size", "4MB")
	a.Start("images")
	m, other := p.Client.Mount(a, "images"), p.Client.Mount(a, "images")
	m.AwaitBricks(3)
	other.AwaitBricks(3)
	inDir(p.Client, m.Dir, "head -c 5M /dev/urandom | tee /tmp/source >image; sync image")
	// The other mount's read has this one give up its lock, so the next is taken for the size alone.
	inDir(p.Client, m.Dir, `for i in 1 2 3 4 5; do perl -e '
		open(my $f, "+<", "image") or die; sysseek($f, 0, 2); syswrite($f, "x"); require IO::Handle; $f->sync or die;
		system("dd if=`+other.Dir+`/image of=/dev/null iflag=direct bs=4k count=1 status=none") == 0 or die;
		syswrite($f, "x"); close($f) or die'
		dd if=image iflag=nocache count=0 status=none; cmp -n 5M image /tmp/source >&2; done`)
}
