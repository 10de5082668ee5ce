package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// A power cut just after a heal leaves a fragment with its record and no bytes.
func TestAFragmentThatLostItsBytesHoldsUpAReplacementAndIsHealedAfterARestart(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	volume := a.CreateStarted(placedOn(disperse3("spread"), a, b, c))
	c.PowerOff()
	p.AwaitLiveness()
	m, text := p.Client.Mount(a, "spread"), strings.Repeat("x", 3000)
	p.Client.WriteFile(m.Dir+"/file", text)
	m.Unmount()

	fragment := b.BrickIn(volume).Path + "/file"
	b.Run("sh", "-c", `cp "$1" /tmp/bytes && truncate -s 0 "$1"`, "sh", fragment)
	require.Contains(t, refusedReplacement(t, a, c.BrickIn(volume), false), "do not hold all its data")
	b.Run("cp", "/tmp/bytes", fragment)
	replaceBrick(t, a, c.BrickIn(volume))
	p.AwaitHealth("spread", api.HealthHealthy)

	// Now nothing marks the file.
	b.Run("truncate", "-s", "0", fragment)
	b.Kill(b.AwaitBrickOnline("spread").PID)
	pool.Eventually(t, "the fragment is whole again", func(ctx context.Context) error {
		_, err := b.Try(ctx, "cmp", "/tmp/bytes", fragment)
		return err
	})
	p.AwaitHealth("spread", api.HealthHealthy)
	c.PowerOn()
	p.AwaitLiveness()
	loseAndReadBack(p, a, d, "spread", pool.Files{"file": fmt.Sprintf("%x", sha256.Sum256([]byte(text)))})
}

// A power cut can take from a brick the end of a heal, or all of it, when the
// other bricks have cleared their marks.
func TestFragmentsThatLostTheirHealAreHealedAfterARestart(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("spread"))
	m, text := p.Client.Mount(a, "spread"), strings.Repeat("x", 3000)
	m.AwaitBricks(3)
	files := pool.Files{}
	for _, name := range []string{"unfinished", "emptied", "older"} {
		p.Client.WriteFile(m.Dir+"/"+name, text)
		files[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	m.Unmount()
	p.AwaitHealth("spread", api.HealthHealthy)

	// The first brick's peer does the comparing, so it is another that is behind.
	behind := b
	if volume.Subvols[0].Bricks[0].PeerID == b.ID {
		behind = c
	}
	root := behind.BrickIn(volume).Path
	behind.Run("sh", "-ec", `cd "$1"; cp older /tmp/bytes
		setfattr -x trusted.ec.size unfinished emptied
		setfattr -n trusted.ec.version -v 0x40000000000000000000000000000001 unfinished
		setfattr -n trusted.ec.version -v 0x00000000000000000000000000000001 emptied older
		truncate -s 0 emptied
		for name in unfinished older; do head -c 1536 /dev/zero >$name; done`, "sh", root)
	behind.Kill(behind.AwaitBrickOnline("spread").PID)
	for name := range files {
		pool.Eventually(t, name+" is healed", func(ctx context.Context) error {
			_, err := behind.Try(ctx, "cmp", "/tmp/bytes", root+"/"+name)
			return err
		})
	}
	p.AwaitHealth("spread", api.HealthHealthy)
	loseAndReadBack(p, a, behind, "spread", files)
}

// Alone, so that no heal of other files can take this one along.
func TestAModeThatLostItsHealIsHealedAfterARestart(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(disperse3("spread"))
	m := p.Client.Mount(a, "spread")
	m.AwaitBricks(3)
	p.Client.WriteFile(m.Dir+"/file", "text")
	// The client records the write a moment later. A file that is still marked would be healed anyway.
	awaitRecorded(t, volume, "file", a, b, c)
	m.Unmount()
	p.AwaitHealth("spread", api.HealthHealthy)

	behind := b
	if volume.Subvols[0].Bricks[0].PeerID == b.ID {
		behind = c
	}
	fragment := behind.BrickIn(volume).Path + "/file"
	mode := strings.TrimSpace(behind.Run("stat", "-c", "%a", fragment))
	behind.Run("sh", "-ec", `data=$(getfattr -e hex -n trusted.ec.version "$1" | sed -n 's/.*=//p' | cut -c1-18)
		setfattr -n trusted.ec.version -v "$data"0000000000000000 "$1"
		chmod 400 "$1"`, "sh", fragment)
	behind.Kill(behind.AwaitBrickOnline("spread").PID)
	pool.Eventually(t, "the mode is healed", func(ctx context.Context) error {
		_, err := behind.Try(ctx, "sh", "-c", `test "$(stat -c %a "$1")" = "$2"`, "sh", fragment, mode)
		return err
	})
	p.AwaitHealth("spread", api.HealthHealthy)
	loseAndReadBack(p, a, behind, "spread", pool.Files{"file": fmt.Sprintf("%x", sha256.Sum256([]byte("text")))})
}

// awaitRecorded waits until a dispersed file has lost the mark of its last write.
func awaitRecorded(t *testing.T, volume api.Volume, name string, peers ...*pool.Peer) {
	for _, peer := range peers {
		pool.Eventually(t, "the write is recorded", func(ctx context.Context) error {
			_, err := peer.Try(ctx, "sh", "-c", `getfattr -e hex -n trusted.ec.dirty "$1" | grep -q '=0x0*$'`, "sh", peer.BrickIn(volume).Path+"/"+name)
			return err
		})
	}
}
